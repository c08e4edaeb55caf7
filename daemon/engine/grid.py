"""Places samples on each series' own grid of slots, and keeps its window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.samples import Samples, SampleStatus
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import ROW, Stage
from gafcast.models.runtime.windows import NOBODY, START, Windows, blank_buffer, switch

LARGEST_VALUE = 1e30  # leaves room for sums in float32, which networks compute in
JITTER = 0.25  # of a step: how far two intervals may differ and still be the same cadence
OFF_STEP_NEW = 4  # equal intervals that convict a series never seen on step; gaps rarely repeat so
OFF_STEP_ESTABLISHED = 20  # the same for one that was: it takes a lasting change of cadence
ASTRAY = 0.4  # of a step from their slots: samples so near the edge fall on either side of it
ASTRAY_FOR = 4  # samples in a row, one step apart, which show that the grid's phase is wrong
STRANDED = 3  # samples in a row left behind by a jump into the future before it is disowned
ESTABLISHED = 6  # slots in a window, after which the jump that began it stands

_SERIES = fields(
    step="i8",
    newest="i8",  # time of the newest slot
    before_jump="i8",  # the newest slot of the last established window
    arrival="i8",  # the latest sample's own time, off the grid
    interval="i8",  # between the latest two
    head="i4",  # the newest slot's place in the `measured` ring
    filled="i4",
    revised="i4",  # newest slots that late samples have touched since the last row
    off_step="i4",  # equal intervals in a row that are not the step
    stranded="i4",
    astray="i4",
    on_step="?",  # ever
)


class Placed(NamedTuple):
    statuses: NDArray[np.uint8]  # one for each sample
    rows: Records  # one for each sample whose fate is NEW
    windows: Windows


class Grid(Stage):
    state = ("series", "windows", "measured")

    def __init__(self, window: int, enforce_step: bool) -> None:
        self.enforce_step = enforce_step
        self.series = np.zeros(0, _SERIES)
        self.windows = np.zeros((0, window))  # oldest first; a gap repeats the value before it
        self.measured = np.zeros((0, window), np.bool_)  # a ring: False for a gap

    def place(self, samples: Samples) -> Placed:
        count, window = len(samples.series), self.windows.shape[1]
        statuses, rows = np.empty(count, np.uint8), np.empty(count, ROW)
        buffer = blank_buffer(count, window)
        new = _place(
            *samples,
            self.series,
            self.windows,
            self.measured,
            self.enforce_step,
            buffer,
            statuses,
            rows,
        )
        return Placed(statuses, rows[:new], Windows(buffer, rows["start"][:new].copy(), window))

    def samples(self, series: int) -> tuple[Ints, Floats]:
        state = self.series[series]
        lags = np.arange(state["filled"])[::-1]
        lags = lags[self.measured[series, (state["head"] - lags) % self.windows.shape[1]]]
        return state["newest"] - lags * state["step"], self.windows[series, -1 - lags]

    def off_step(self, series: int) -> bool:
        """Whether it is being rejected for its cadence."""
        return self.enforce_step and _convicted(self.series[series])

    def other_step(self, count: int) -> int | None:
        """The step, to the second, of most of `count` series, if they are rejected for it."""
        suspects = np.flatnonzero(~self.series["on_step"] & (self.series["off_step"] > 1))
        intervals = [self.series["interval"][n] for n in suspects.tolist() if self.off_step(n)]
        return to_the_second(float(np.median(intervals))) if len(intervals) > count / 2 else None


def to_the_second(interval: float) -> int:
    return max(round(interval / 1000), 1) * 1000


@compiled
def _place(
    series: Ints,
    times: Ints,
    values: Floats,
    states: Records,
    kept: Floats,
    measured: Bools,
    enforce_step: bool,
    buffer: Floats,
    statuses: Ints,
    rows: Records,
) -> int:
    window = kept.shape[1]
    current, end, count = NOBODY, int(START), 0
    for i in range(len(series)):
        time, value, state = times[i], values[i], states[series[i]]
        _note_cadence(state, time)
        if enforce_step and _convicted(state):
            statuses[i] = SampleStatus.WRONG_STEP
            continue
        if not abs(value) <= LARGEST_VALUE:
            statuses[i] = SampleStatus.MISSING if np.isnan(value) else SampleStatus.OUT_OF_RANGE
            continue
        advance = _slots_ahead(state, time, window)
        if advance <= -window:
            statuses[i] = SampleStatus.TOO_LATE
            continue
        if series[i] != current or advance <= 0:
            end = switch(buffer, end, kept, current, series[i])
            current = series[i]
        if advance <= 0:
            statuses[i] = _revise(
                state, measured[current], buffer[end - window : end], -advance, value
            )
            continue

        row = rows[count]
        row.advance = min(advance, 2**31 - 1) if state.filled else 0
        if advance > window:
            _restart(state, measured[current], time, advance)
            buffer[end : end + window] = value
            end += window
            row.fresh = window
        else:
            for slot in range(1, advance + 1):
                state.head = state.head + 1 if state.head + 1 < window else 0
                measured[current, state.head] = slot == advance
                buffer[end] = value if slot == advance else buffer[end - 1]
                end += 1
            state.newest += advance * state.step
            state.filled = min(state.filled + advance, window)
            row.fresh = min(advance + state.revised, window)
        state.revised = state.stranded = 0
        row.series, row.time, row.step, row.value = current, state.newest, state.step, value
        row.filled, row.start = state.filled, end - window
        statuses[i] = SampleStatus.NEW
        count += 1
    switch(buffer, end, kept, current, NOBODY)
    return count


@subroutine
def _slots_ahead(state: Record, time: int, window: int) -> int:
    """From the newest slot to the one nearest `time`. More than `window` restarts the window."""
    if state.filled == 0:
        return window + 1
    if time - state.newest == state.step:  # the usual case needs no division
        state.astray = 0
        return 1
    ahead: int = (time - state.newest + state.step // 2) // state.step
    offset, steady = time - state.newest - ahead * state.step, state.interval - state.step
    astray = abs(offset) > ASTRAY * state.step and abs(steady) < (0.5 - ASTRAY) * state.step
    state.astray = state.astray + 1 if astray and time > state.newest else 0
    if state.astray >= ASTRAY_FOR and ahead <= 2:
        # The first sample was off the series' rhythm. Kept, its phase would cost samples for ever.
        state.newest, state.astray = time - state.step, 0
        return 1
    if ahead <= -window and state.filled < ESTABLISHED and time > state.before_jump:
        # A few samples from a wrong clock must not make every later one too late for ever.
        state.stranded += 1
        if state.stranded >= STRANDED:
            state.filled = 0
            return window + 1
    return ahead


@subroutine
def _restart(state: Record, measured: Bools, time: int, advance: int) -> None:
    slot = state.newest + advance * state.step
    keeps_phase = state.filled > 0 and abs(time - slot) <= JITTER * state.step
    if state.filled >= ESTABLISHED:
        state.before_jump = state.newest
    state.newest = slot if keeps_phase else time
    state.filled = 1
    measured[:] = False
    measured[state.head] = True


@subroutine
def _revise(state: Record, measured: Bools, window: Floats, lag: int, value: float) -> SampleStatus:
    """A sample for a slot already in the window fills a gap, but never replaces a measurement."""
    place = (state.head - lag) % len(window)
    if measured[place]:
        return SampleStatus.DUPLICATE if window[-1 - lag] == value else SampleStatus.CONFLICT
    measured[place] = True
    window[-1 - lag] = value
    state.revised = max(state.revised, lag + 1)
    return SampleStatus.LATE


@subroutine
def _note_cadence(state: Record, time: int) -> None:
    interval = time - state.arrival
    if interval != 0:  # a repeat says nothing about the cadence
        if abs(interval - state.step) <= JITTER * state.step:
            state.on_step, state.off_step = True, 0
        elif interval > 0:
            same = abs(interval - state.interval) <= JITTER * min(interval, state.step)
            state.off_step = min(state.off_step + 1, OFF_STEP_ESTABLISHED) if same else 1
        state.arrival, state.interval = time, interval


@compiled
def _convicted(state: Record) -> bool:
    convicted: bool = state.off_step >= (OFF_STEP_ESTABLISHED if state.on_step else OFF_STEP_NEW)
    return convicted
