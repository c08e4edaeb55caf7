"""Where in some samples a partition should stop, and ask the others."""

from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import Decoded
from gafcast.models.runtime.arrays import Bools, Ints

LATEST_SAMPLES = 65  # whose median is the time that a partition has reached: one may be misdated
GONE_SHARE = 0.4  # of the series: with half of them gone, the clock that times silences stands
GONE_STEPS = 3


class Doubt(NamedTuple):
    record: int  # its place among those decoded
    time: int
    wanted: list[SeriesKey]


def time_reached(times: Ints) -> int:
    return int(np.median(times[-LATEST_SAMPLES:]))


def first_strangers(
    decoded: Decoded, series: Ints, room: int, cleared: set[SeriesKey], step: int | None
) -> Doubt | None:
    """The series that first come in one step, since later ones may still be at work elsewhere.

    With no `step`, all that there is room for.
    """
    if series.min() >= 0:
        return None
    keys, times = decoded.keys, decoded.time
    firsts = {keys[row]: row for row in np.flatnonzero(series < 0)[::-1].tolist()}
    admitted = sorted(firsts.values())[: max(room, 0)]
    rows = np.array([row for row in admitted if keys[row] not in cleared], np.int64)
    if not len(rows):
        return None
    first = rows[0]
    rows = rows[times[rows] <= times[first] + step // 2] if step else rows
    return Doubt(int(decoded.record[first]), int(times[first]), [keys[row] for row in rows])


def exodus(engine: Engine, decoded: Decoded, series: Ints, since: int) -> Doubt | None:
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
    return Doubt(int(decoded.record[first]), stop + 2 * step, [])
