"""What becomes of a sample that is not simply the next one.

| It comes                                    | It is                                             |
|---------------------------------------------|---------------------------------------------------|
| after a gap                                 | shown at once, unless bursts come out of order    |
| behind samples that look wrongly dated      | shown, and those are taken back                   |
| into a gap                                  | late: it fills the gap, and is judged afterwards  |
| from the future, too late, or in conflict   | rejected, until a run of them shows a new clock   |
"""

import numpy as np

from gafcast.daemon.engine.grid import cadence
from gafcast.daemon.engine.grid.marks import GAP, LATE, ON_TIME
from gafcast.daemon.engine.grid.state import (
    HELD,
    PENDING,
    TAKEN_BACK,
    filled_with,
    insert,
    is_at,
    keep,
    position,
    slots_between,
)
from gafcast.daemon.engine.samples import SampleStatus
from gafcast.models.runtime.arrays import Floats, Ints, Record
from gafcast.models.runtime.compiled import seldom, subroutine

CLOCK_SAMPLES = 3  # in a row on another clock, at which the series follows it
LOST_SAMPLES = 2  # that may be missing beside wrongly dated ones
YOUNG = 6  # slots in a window, within which its clock has not yet earned trust
HABIT = 2.5  # recent samples out of order, from which a hole is expected to fill
MOST_DISORDER = 8.0  # so that a feed that is in order again is soon no longer waited for
DISORDER_FADING = 0.97  # a row: a stray late sample now and then makes no habit


@seldom
def admit(
    state: Record,
    kept: Floats,
    marks: Ints,
    time: int,
    value: float,
    stamp: int,
    early: bool,
) -> tuple[SampleStatus, int]:
    """WAITING if it is now pending, and how far the series' clock has been found to have moved."""
    window, step, moved = len(kept), state.step, 0
    _make_room(state, kept, marks)
    ahead, status = cadence.slots_ahead(state, time, window), SampleStatus.WAITING
    resumes = slots_between(state.former_newest, time, step)
    if state.former_newest and 0 < resumes <= PENDING and abs(ahead) > CLOCK_SAMPLES and not early:
        # Back on its former clock: those samples were corrections, or a passing fault.
        follows, state.former_newest = resumes, 0
    else:
        if early and not (state.fast_clock and ahead <= PENDING):
            status = SampleStatus.FUTURE
        elif ahead <= 0 and not _take_back(state, time, stamp, ahead, window):
            status = _revise(state, kept, marks, time, value, -ahead)
        if ahead == 1 and time < state.backlog_end and _comes_live(state, stamp):
            state.backlog_end = time
        follows = int(cadence.has_wrong_phase(state, ahead))
        if _is_on_new_clock(state, status, marks, time, stamp):
            follows, state.former_newest = CLOCK_SAMPLES, state.newest
            moved = time - CLOCK_SAMPLES * step - state.newest if state.filled else 0
            if early:
                moved = max(moved, time - stamp if stamp > 0 else 0, step)
    if follows:
        _reset_clock(state, kept, marks, time - follows * step)
    elif status != SampleStatus.WAITING:
        return status, moved
    if early:
        state.fast_clock = PENDING
    ahead = slots_between(state.newest, time, step)
    return _hold(state, cadence.slot_time(state, time, ahead, window), value), moved


@subroutine
def is_due(state: Record) -> bool:
    """Whether the first pending sample that is not in the window should now enter it."""
    first, near, held = state.times[min(state.shown, PENDING - 1)], 0, False
    for entry in range(state.shown, state.pending):
        held |= state.marks[entry] == HELD
        # One that lies far ahead is wrongly dated, and says nothing about this hole.
        near += int(state.times[entry] - first < 2 * state.burst * state.step)
    follows = slots_between(state.newest, first, state.step) <= 1
    return bool(held and (follows or state.disorder < HABIT or near >= state.burst))


@subroutine
def note_row(state: Record) -> None:
    state.revised = state.off_clock = 0
    state.rewound, state.fast_clock = False, max(int(state.fast_clock) - 1, 0)
    if state.disorder:
        state.disorder *= DISORDER_FADING
        if state.disorder < 0.1:
            state.disorder = state.burst = 0


@subroutine
def _make_room(state: Record, kept: Floats, marks: Ints) -> None:
    """The oldest gap has stood long enough. Failing that, the farthest sample goes."""
    if state.pending == PENDING:
        count = 1 if state.shown else 0
        while count < state.shown and state.times[count] - state.times[count - 1] == state.step:
            count += 1
        keep(state, count, kept, marks)
        state.pending = min(state.pending, PENDING - 1)


@subroutine
def _hold(state: Record, slot: int, value: float) -> SampleStatus:
    entry = position(state, slot)
    if is_at(state, entry, slot):
        if state.values[entry] == value:
            return SampleStatus.DUPLICATE
        if state.marks[entry] == HELD:
            return SampleStatus.CONFLICT
        state.values[entry], state.marks[entry] = value, HELD  # so the other was wrongly dated
    else:
        if entry < state.pending and state.marks[entry] == HELD:
            _note_disorder(state)
        insert(state, entry, slot, value, HELD)
    return SampleStatus.WAITING


@subroutine
def _note_disorder(state: Record) -> None:
    if -PENDING * state.step < state.interval < 0:
        state.disorder = min(state.disorder + 1, MOST_DISORDER)


@subroutine
def _take_back(state: Record, time: int, stamp: int, ahead: int, window: int) -> bool:
    """Take the samples after this one out of the window, if they may be wrongly dated.

    They may be if no two of them agree, or if just as many are missing before this one. Otherwise
    they would make every sample late until their time came.
    """
    first = position(state, time)
    if first >= state.shown or is_at(state, first, time) or ahead >= -1:
        return False
    before = state.times[first - 1] if first else state.kept_newest
    missing = slots_between(before, time, state.step) - 1 if first or state.kept_filled else 2**31
    agree, in_order = False, state.marks[first] != LATE
    for entry in range(first + 1, state.shown):
        agree |= state.times[entry] - state.times[entry - 1] <= 2 * state.step
    displaced = in_order and 0 <= missing - (state.shown - first) <= LOST_SAMPLES
    if missing < 0 or (agree and not displaced):
        return False

    is_backlog = in_order and not displaced and missing < window and -ahead < window
    # The sample before had no time of its own: it took its record's, which is off the grid.
    undated = stamp >= state.stamp == time - state.interval != state.newest
    if is_backlog and not undated:
        state.backlog_end = max(state.backlog_end, state.newest)
    elif state.backlog_end - time >= window * state.step:
        state.backlog_end = time  # one that is cut short has caught up with its next row
    for entry in range(first, state.shown):
        state.marks[entry] = TAKEN_BACK
    while state.pending > first and state.times[state.pending - 1] - time > window * state.step:
        state.pending -= 1
    state.shown, state.newest, state.filled = first, before, filled_with(state, first, window)
    state.rewound, state.revised = True, window
    return True


@subroutine
def _comes_live(state: Record, stamp: int) -> bool:
    """A backlog comes faster than time passes. Samples behind a wrongly dated one do not.

    Records that are stamped with their samples' own times say nothing about that.
    """
    waited = stamp - state.stamp >= (1 - cadence.JITTER) * state.step
    return bool(waited and stamp >= state.backlog_end - 2 * state.step)


@subroutine
def _revise(
    state: Record, kept: Floats, marks: Ints, time: int, value: float, lag: int
) -> SampleStatus:
    """A sample for a slot already in the window fills a gap, but never replaces a measurement."""
    window, entry = len(kept), position(state, time)
    if lag >= window:
        return SampleStatus.TOO_LATE
    kept_lag = -slots_between(state.kept_newest, time, state.step) if state.pending else lag
    if is_at(state, entry, time):
        return SampleStatus.DUPLICATE if state.values[entry] == value else SampleStatus.CONFLICT
    if state.pending and (kept_lag < 0 or state.kept_filled == 0):
        insert(state, entry, state.newest - lag * state.step, value, LATE)
        state.shown += 1
        state.filled = filled_with(state, state.shown, window)
    elif marks[window - 1 - kept_lag] != GAP:
        same = kept[window - 1 - kept_lag] == value
        return SampleStatus.DUPLICATE if same else SampleStatus.CONFLICT
    else:
        kept[window - 1 - kept_lag], marks[window - 1 - kept_lag] = value, LATE
        for after in range(window - kept_lag, window):  # a gap repeats the value before it
            if marks[after] != GAP:
                break
            kept[after] = value
    state.revised, state.unjudged = max(state.revised, lag + 1), max(state.unjudged, 1)
    if lag < PENDING:
        state.burst = max(state.burst, lag + 1)
        _note_disorder(state)
    return SampleStatus.LATE


@subroutine
def _is_on_new_clock(
    state: Record, status: SampleStatus, marks: Ints, time: int, stamp: int
) -> bool:
    """Count a sample that was not shown. An exact repeat is no evidence either way."""
    goes_on = state.off_clock > 0 and cadence.is_one_step(state, state.interval)
    if status == SampleStatus.TOO_LATE:
        # History that is sent again is as old, but comes all at once.
        live = 2 * (stamp - state.stamp) > state.step > (stamp - state.stamp) // (2 * PENDING)
        doubted = state.filled < YOUNG and time > state.kept_newest
        counts = bool(live or doubted or state.fast_clock)
        if goes_on and not counts:  # the rest of a burst
            return False
    elif status == SampleStatus.LATE:
        counts = goes_on or _resumes_after_wrong_times(state, marks, time)
    else:
        counts = status == SampleStatus.FUTURE or status == SampleStatus.CONFLICT
    if status != SampleStatus.DUPLICATE:
        state.off_clock = (state.off_clock + 1 if goes_on else 1) if counts else 0
    return bool(state.off_clock >= CLOCK_SAMPLES)


@subroutine
def _resumes_after_wrong_times(state: Record, marks: Ints, time: int) -> bool:
    """As in `_take_back`, for more samples than can be pending."""
    newest = state.kept_newest if state.pending else state.newest
    at = len(marks) - 1 + slots_between(newest, time, state.step)
    missing, later = 0, np.int64(state.shown)
    for place in range(max(at + 1, 0), len(marks)):
        later += int(marks[place] != GAP)
    while 0 < at - missing < len(marks) and marks[at - missing - 1] == GAP:
        missing += 1
    in_order = 0 <= at < len(marks) - 1 and marks[at + 1] == GAP
    return bool(in_order and later >= PENDING and 0 <= missing - later <= LOST_SAMPLES)


@subroutine
def _reset_clock(state: Record, kept: Floats, marks: Ints, newest: int) -> None:
    """The window keeps its samples, which did follow each other, and takes other times."""
    keep(state, np.int64(state.shown), kept, marks)
    for place in range(len(marks)):
        marks[place] = min(marks[place], ON_TIME)  # they can no longer be told with true times
    state.rewound |= newest < state.newest - state.step
    state.newest, state.pending = newest, 0
    state.backlog_end = newest if state.backlog_end else 0
    state.off_phase = state.off_clock = state.unjudged = state.fast_clock = 0
