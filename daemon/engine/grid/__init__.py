"""Places samples on each series' own grid of slots, in order, and keeps its window."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.silence import NO_SIGN
from gafcast.daemon.engine.grid import cadence, order
from gafcast.daemon.engine.grid.marks import GAP, LATE, ON_TIME, pack, packed_length, unpack
from gafcast.daemon.engine.grid.state import (
    HELD,
    PENDING,
    SERIES,
    extend,
    overlay,
    slots_between,
    store,
)
from gafcast.daemon.engine.samples import Arrivals, Samples, SampleStatus
from gafcast.models.runtime.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import ROW, Stage
from gafcast.models.runtime.windows import NOBODY, START, Windows, blank_buffer

LARGEST_VALUE = 1e30  # leaves room for sums in float32, which networks compute in
_Arrays: TypeAlias = tuple[NDArray[Any], ...]

DEFERRED = 255  # in place of a status: the sample is left for another call

# Where a row came from.
ORIGIN = fields(
    clock_moved="i8",  # how far, if the series has just been found to keep another clock
    sample="i4",  # that let it into the window: its own, or one that it had waited for
    repeated="?",  # it was shown once and taken back, so it has had its forecast
    backlog="?",  # the series has already sent a sample from well after it
    caught_up="?",  # the first row that is no longer part of that backlog
    judge_late="?",  # late samples before it are ready to be judged
)


class Placed(NamedTuple):
    statuses: NDArray[np.uint8]  # one for each sample
    reached: Ints  # and the time that it shows its series to have reached, or `NO_SIGN`
    rows: Records
    windows: Windows
    marks: NDArray[np.uint8]  # beside the windows' buffer
    origins: Records
    usual: bool  # each NEW sample gave one row, and nothing else happened


class Grid(Stage):
    state = ("series", "windows", "marks")

    def __init__(self, window: int, enforce_step: bool) -> None:
        self.enforce_step = enforce_step
        self.series = np.zeros(0, SERIES)
        self.windows = np.zeros((0, window))  # oldest first; a gap repeats the value before it
        self.marks = np.zeros((0, packed_length(window)), np.uint8)

    def place(self, samples: Samples, arrivals: Arrivals | None) -> Placed:
        """A series' samples lie side by side. Some may be `DEFERRED`, but never the first."""
        count, window = len(samples.series), self.windows.shape[1]
        statuses, rows = np.empty(count, np.uint8), np.empty(count + PENDING, ROW)
        buffer, origins = blank_buffer(len(rows), window), np.empty(len(rows), ORIGIN)
        marks = np.empty(len(buffer), np.uint8)
        reached = np.empty(count, np.int64)
        arrivals = arrivals or Arrivals(np.zeros(count, np.int64), np.zeros(count, np.bool_))
        kept: _Arrays = self.series, self.windows, self.marks
        made: _Arrays = buffer, marks, statuses, reached, rows, origins
        new, usual = _place(self.enforce_step, *samples, *arrivals, *kept, *made)
        windows = Windows(buffer, rows["start"][:new].copy(), window)
        return Placed(statuses, reached, rows[:new], windows, marks, origins[:new], usual)

    def latest(self, series: Ints) -> tuple[Floats, NDArray[np.uint8]]:
        """Copies of the windows, and of their marks."""
        windows = self.windows[series]
        marks = np.empty(windows.shape, np.uint8)
        _show_pending(self.series[series], self.marks[series], windows, marks)
        return windows, marks

    def times(self, series: Ints) -> Ints:
        """Of each slot of these windows."""
        newest, steps = self.series["newest"][series, None], self.series["step"][series, None]
        times: Ints = newest - steps * np.arange(self.windows.shape[1])[::-1]
        return times

    def samples(self, series: int) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        """The times and values in a window, without its gaps, and which are late and unjudged."""
        (window,), (marks,) = self.latest(chosen := np.array([series]))
        known = marks != GAP
        return self.times(chosen)[0, known], window[known], marks[known] == LATE

    def judged(self, series: Ints) -> None:
        """Their late samples need no second look."""
        packed = self.marks[series]
        self.marks[series] = (packed | packed >> 1) & 0b0101_0101
        pending = self.series["marks"][series]
        self.series["marks"][series] = np.where(pending == LATE, ON_TIME, pending)

    def clear(self) -> None:
        """Empty every window, and take any cadence."""
        steps, self.enforce_step = self.series["step"].copy(), False
        self.forget(np.arange(len(steps)))
        self.series["step"] = steps

    def has_wrong_step(self, series: int) -> bool:
        """Whether it is being rejected for its cadence."""
        return self.enforce_step and cadence.has_wrong_step(self.series[series])


@compiled
def _show_pending(states: Records, packed: Ints, windows: Floats, marks: Ints) -> None:
    for i in range(len(states)):
        unpack(packed[i], marks[i])
        overlay(states[i], np.int64(states[i].shown), windows[i], windows[i], marks[i])


@compiled
def _place(
    enforce_step: bool,
    series: Ints,
    times: Ints,
    values: Floats,
    stamps: Ints,
    early: NDArray[np.bool_],
    states: Records,
    kept: Floats,
    packed: Ints,
    buffer: Floats,
    marks: Ints,
    statuses: Ints,
    reached: Ints,
    rows: Records,
    origins: Records,
) -> tuple[int, bool]:
    """Returns the number of rows, and whether all went as usual."""
    window, end, count, usual = kept.shape[1], int(START), 0, True
    current = paused = NOBODY  # the series whose window ends the buffer, and one that must wait
    for i in range(len(series)):
        number, time, value, state = series[i], times[i], values[i], states[series[i]]
        if number == paused or count + PENDING > len(rows):
            statuses[i], paused, usual = DEFERRED, number, False
            continue
        later = time != state.arrival and 2 * (time - state.newest) >= state.step
        reached[i] = time if (later or not state.filled) and not early[i] else NO_SIGN
        cadence.note_arrival(state, time)
        if enforce_step and cadence.has_wrong_step(state):
            statuses[i] = SampleStatus.WRONG_STEP
            continue
        if not abs(value) <= LARGEST_VALUE:
            statuses[i] = SampleStatus.MISSING if np.isnan(value) else SampleStatus.OUT_OF_RANGE
            continue

        is_next = not early[i] and _is_next(state, time)
        if current != NOBODY and (current != number or not is_next) and not states[current].pending:
            store(buffer, marks, end, kept[current], packed[current])
        status, moved = SampleStatus.NEW, 0
        if not is_next:
            spare = marks[end : end + window]
            unpack(packed[number], spare)
            status, moved = order.admit(
                state, kept[number], spare, time, value, stamps[i], early[i]
            )
            pack(spare, packed[number])
        if current != number or (not is_next and (state.revised or status != SampleStatus.WAITING)):
            current = NOBODY
        state.stamp = stamps[i]

        while is_next or (state.shown < state.pending and order.is_due(state)):
            if current == NOBODY:
                laid, laid_marks = buffer[end : end + window], marks[end : end + window]
                unpack(packed[number], laid_marks)
                overlay(state, np.int64(state.shown), kept[number], laid, laid_marks)
                current, end = number, end + window
            row, origin, slot, shown = rows[count], origins[count], state.newest + state.step, value
            origin.sample, origin.clock_moved, origin.repeated = i, moved, False
            if not is_next:
                slot, shown = state.times[state.shown], state.values[state.shown]
                origin.repeated = state.marks[state.shown] != HELD
                state.marks[state.shown], state.shown = ON_TIME, state.shown + 1
            end = _append(state, buffer, marks, end, window, slot, shown, row)
            origin.backlog = state.backlog_end != 0 and state.backlog_end > slot + state.step
            origin.caught_up = state.backlog_end != 0 and not origin.backlog
            origin.judge_late = _is_time_to_judge(state)
            paused = number if origin.judge_late else paused
            own = abs(slot - time) <= state.step // 2 and status != SampleStatus.NEW
            special = state.backlog_end or origin.judge_late or moved
            usual &= bool((is_next or own) and not special)
            state.backlog_end *= origin.backlog
            status = SampleStatus.NEW if own else status
            order.note_row(state)
            row.series, count, moved, is_next = number, count + 1, 0, False
        statuses[i] = status
        if status == SampleStatus.NEW or (status == SampleStatus.FUTURE and state.filled):
            reached[i] = state.backlog_end or state.newest
        elif status == SampleStatus.WAITING and state.filled:
            reached[i] = state.newest
    if current != NOBODY and not states[current].pending:
        store(buffer, marks, end, kept[current], packed[current])
    return count, usual


@subroutine
def _is_next(state: Record, time: int) -> bool:
    """The usual case, which needs none of `order`'s rules."""
    near = abs(time - state.newest - state.step) <= cadence.OFF_PHASE * state.step
    if near and state.filled and not state.pending:
        state.off_phase = 0
        return True
    return False


@subroutine
def _append(
    state: Record,
    buffer: Floats,
    marks: Ints,
    end: int,
    window: int,
    slot: int,
    value: float,
    row: Record,
) -> int:
    gapless = slot - state.newest == state.step  # which needs no division
    advance = 1 if gapless else slots_between(state.newest, slot, state.step)
    restarts = advance > window or state.filled == 0
    filler = value if restarts else buffer[end - 1]
    if gapless and not restarts:
        buffer[end], marks[end], end = value, ON_TIME, end + 1
    else:
        end = extend(buffer, marks, end, window if restarts else advance, filler, value)
    # After a rewind, the last forecast was not for this slot.
    row.advance = min(max(advance, 1 + state.rewound), 2**31 - 1) if state.filled else 0
    row.fresh = window if restarts else min(row.advance + state.revised, window)
    state.newest, state.filled = slot, 1 if restarts else min(state.filled + advance, window)
    row.time, row.step, row.value, row.rewound = slot, state.step, value, state.rewound
    row.filled, row.start = state.filled, end - window
    if state.shown == PENDING and slot - state.times[0] < PENDING * state.step:
        state.pending = state.shown = 0  # the gap before them stands, so this window will be kept
    return end


@subroutine
def _is_time_to_judge(state: Record) -> bool:
    """Once a row has come with no late sample before it, a backlog is taken to be complete."""
    if state.unjudged and state.revised and state.unjudged < PENDING:
        state.unjudged += 1
        return False
    due, state.unjudged = state.unjudged > 0, 0
    return bool(due)
