"""Where in some samples a partition should stop, and ask the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import Decoded
from gafcast.models.runtime.arrays import Bools, Ints

LATEST_SAMPLES = 65  # whose median is the time that a partition has reached: one may be misdated
GONE_SHARE = 0.4  # of the series: with half of them gone, the clock that times silences stands
GONE_STEPS = 3  # without a sample; after fewer, what a series sent elsewhere counts as late

_NEVER = np.iinfo(np.int64).min


class Doubt(NamedTuple):
    record: int  # its place among those decoded
    time: int
    wanted: list[SeriesKey]
    through: int = 0  # the time of the last sample that is in doubt


def time_reached(times: Ints) -> int:
    return int(np.median(times[-LATEST_SAMPLES:]))


def first_strangers(
    engine: Engine,
    decoded: Decoded,
    series: Ints,
    cleared: Mapping[SeriesKey, int],
    all_at_once: bool,
) -> Doubt | None:
    """The series that are new, or back after a gap in which they may have been elsewhere.

    Only those of one step, since later ones may still be at work in another partition. `cleared`
    says up to what time each has been asked for already.
    """
    rows = _arrivals(engine, decoded, series).tolist()
    keys, times = decoded.keys if rows else [], decoded.time
    rows = [row for row in rows if times[row] > cleared.get(keys[row], _NEVER)]
    if not rows:
        return None
    first = int(times[rows[0]])
    through = int(times[rows].max()) if all_at_once else first + engine.default_step // 2
    wanted = dict.fromkeys(keys[row] for row in rows if times[row] <= through)
    return Doubt(int(decoded.record[rows[0]]), first, list(wanted), through)


def _arrivals(engine: Engine, decoded: Decoded, series: Ints) -> Ints:
    """The rows that begin a series for which there is room, or end a gap."""
    view, times, gap = engine.view, decoded.time, GONE_STEPS * engine.default_step
    unknown = np.flatnonzero(series < 0)
    if not len(unknown) and (times - view.newest[series]).max() <= gap:
        return unknown
    new: dict[SeriesKey, int] = {}
    series = series.copy()
    series[unknown] = [
        view.capacity + new.setdefault(decoded.keys[row], len(new)) for row in unknown
    ]
    order = np.argsort(series, kind="stable")
    before = np.r_[view.newest, np.full(len(new), _NEVER)][series[order]]
    later = np.flatnonzero(np.diff(series[order]) == 0) + 1
    before[later] = times[order[later - 1]]
    rows = np.sort(order[times[order] - gap > before])
    room = max(engine.max_series - len(view), 0)
    return np.compress(series[rows] < view.capacity + room, rows)


def mass_stop(engine: Engine, decoded: Decoded, series: Ints, since: int) -> Doubt | None:
    """Where, after `since`, a large share of the series stop. A backlog must not be read past it.

    If they have moved, they would hold the clock, and a station that did stop would be missed.
    """
    view, step, times = engine.view, engine.default_step, decoded.time
    recent = time_reached(times) - GONE_STEPS * step
    if view.clock >= recent:
        return None
    known: Bools = series >= 0
    last = view.newest.copy()
    np.maximum.at(last, series[known], times[known])
    last = last[(view.filled > 0) & ~view.silent]
    stop = int(np.quantile(last, GONE_SHARE, method="lower")) if len(last) else recent
    if not since < stop < recent:
        return None
    first = int(np.argmax(times > stop + step + step // 2))
    return Doubt(int(decoded.record[first]), stop + 2 * step, [], stop + step)
