"""Incidents in samples that came late, and notices about a series' clock."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.detect.silence import Silence
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.wording import duration
from gafcast.daemon.engine.incidents import Signal
from gafcast.daemon.engine.intake import Block
from gafcast.daemon.engine.pipeline import Pipeline
from gafcast.daemon.engine.samples import Samples
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records

MARGIN = 16  # samples on either side: for the running levels to settle, and a recovery to be seen
RECOVERY = 2  # samples at an incident's end that are already healthy
MOST_JUDGED = 16  # series played at once, which makes a block of the usual size

Explained: TypeAlias = tuple[Notice, Explanation | None]
Told: TypeAlias = tuple[Notice | Signal, Explanation | None]

_TRAFFIC = ("outage", "drop", "surge")


def with_deliveries(found: Sequence[Told], block: Block) -> list[Told]:
    """A block's notices, with those of a backlog marked, and what befell its series added."""
    rows, origins = block.rows, block.origins
    told: list[Told] = [
        (notice, None)
        for row in np.flatnonzero(origins["clock_moved"]).tolist()
        for notice in _clock_notices(rows[row], row, int(origins["clock_moved"][row]))
    ]
    for row in np.unique(rows["series"], return_index=True)[1].tolist() if block.restarts else ():
        told.append(
            (Signal(int(rows["series"][row]), row, int(rows["time"][row]), "restarted"), None)
        )
    for notice, explanation in found:
        if isinstance(notice, Notice) and notice.row is not None and origins["backlog"][notice.row]:
            notice = replace(notice, arrival="backlog")
        told.append((notice, explanation))
    for row in np.flatnonzero(origins["caught_up"]).tolist():
        series, time = int(rows["series"][row]), int(rows["time"][row])
        told.append((Signal(series, row, time, "caught_up"), None))
    return sorted(told, key=lambda one: one[0].row or 0)


def listen(
    silence: Silence, series: Ints, reached: Ints, steps: Ints, in_backlog: list[tuple[int, Notice]]
) -> tuple[list[Notice], set[tuple[int, int]]]:
    """The silences among these deliveries, and the series and times that were in no backlog.

    To its own series, one more sample that is dated ahead looks like the end of a backlog. But
    the other stations have then got no further than the samples that follow it.
    """
    silences, on_time, heard = list[Notice](), set[tuple[int, int]](), 0
    for at, notice in sorted(in_backlog, key=itemgetter(0)):
        silences += silence.update(series[heard:at], reached[heard:at], steps)
        heard, leeway = at, 2 * steps[notice.series]
        if notice.time - leeway < silence.clock < reached[at] - leeway:
            on_time.add((notice.series, notice.time))
    return silences + silence.update(series[heard:], reached[heard:], steps), on_time


def unless_on_time(told: Notice | Signal, on_time: set[tuple[int, int]]) -> Notice | Signal:
    if on_time and isinstance(told, Notice) and (told.series, told.time) in on_time:
        return replace(told, arrival="on_time") if told.arrival == "backlog" else told
    return told


def _clock_notices(row: Record, at: int, moved: int) -> list[Notice]:
    how = (
        f"runs at least {duration(moved)} fast"
        if moved > 0
        else f"was set back by {duration(-moved)}"
    )
    finding = f"its clock {how}. Forecasts and incidents now take their times from that clock"
    series, time = int(row["series"]), int(row["time"])
    opened = Notice(series, at, "clock", "open", "info", time, time, None, None, finding)
    opened = replace(opened, details={"clock_change_seconds": round(moved / 1000)})
    return [opened, replace(opened, state="close", reason="new_normal")]


def judge(pipeline: Pipeline, series: Ints) -> list[Explained]:
    """The incidents that the detectors went past, since their samples had not yet come.

    The stretch of each window around them is played again, in order, on a copy of its state.
    """
    told: list[Explained] = []
    for some in np.split(series, range(MOST_JUDGED, len(series), MOST_JUDGED)):
        windows = [pipeline.grid.samples(number) for number in some.tolist()]
        stretches = [_stretch(copy, *window) for copy, window in enumerate(windows)]
        found = _play(
            pipeline.without_windows(some),
            Samples.joined(stretches),
        )
        for copy, own in groupby(found, lambda one: one[0].series):
            times, _, is_late = windows[copy]
            for notice, explanation in _missed(list(own), times, is_late):
                told.append((replace(notice, series=int(some[copy]), arrival="late"), explanation))
    pipeline.grid.judged(series)
    return told


def _stretch(number: int, times: NDArray[Any], values: NDArray[Any], is_late: Bools) -> Samples:
    places = np.flatnonzero(is_late)
    around = slice(max(places[0] - MARGIN, 0), places[-1] + MARGIN) if len(places) else slice(0)
    return Samples(np.full(len(times), number, np.int32), times, values).take(around)


def _play(copy: Pipeline, samples: Samples) -> list[Explained]:
    found: list[Told] = []
    for block in copy.intake.blocks(samples):
        count = len(block.rows)
        found += copy.run(block, np.arange(count), copy.room(count), _never_muted).notices
    return [(one, why) for one, why in found if isinstance(one, Notice) and one.kind in _TRAFFIC]


def _never_muted(rows: Records) -> Bools:
    """That only keeps a routine from being learned, and the copy's learning is thrown away."""
    return np.zeros(len(rows), np.bool_)


def _missed(found: list[Explained], times: Ints, is_late: Bools) -> list[Explained]:
    """One that is still open has reached the samples that came on time, and is told from those."""
    told: list[Explained] = []
    story: list[Explained] = []
    for one in found:
        story = [one] if one[0].state == "open" else story and [*story, one]
        if story and one[0].state == "close":
            within = is_late[(times >= one[0].since) & (times <= one[0].time)][:-RECOVERY]
            on_time = np.count_nonzero(~within)
            # Two samples that came on time are enough to open an incident.
            if within.any() and (on_time < 2 or 2 * on_time < len(within)):
                told += story
            story = []
    return told
