"""What the grid keeps of a series, and how its window is put together from that.

A sample that follows a gap may be wrongly dated, or only early. So it does not enter the kept
window at once: it and those after it stay *pending*, and are laid over the kept window to make
the one that the stages see. Taking them back then loses nothing.
"""

from typing import TypeAlias

import numpy as np

from gafcast.daemon.engine.grid.marks import GAP, ON_TIME, pack
from gafcast.models.runtime.arrays import Floats, Ints, Record, fields
from gafcast.models.runtime.compiled import seldom, subroutine
from gafcast.models.runtime.windows import copy

Count: TypeAlias = int | np.int64  # of one type, or numba would compile a function for each

PENDING = 20  # samples: an hour at 3 minutes, and the longest burst that is put back in order

HELD, TAKEN_BACK = 3, 4  # marks of a pending sample that is not in the window: not yet, or no more

SERIES = fields(
    step="i8",
    newest="i8",  # time of the window's newest slot
    kept_newest="i8",  # the same for the kept window, while any sample is pending
    backlog_end="i8",  # the sample that a backlog is catching up with
    arrival="i8",  # the latest sample's own time, off the grid
    interval="i8",  # between the latest two
    stamp="i8",  # of the latest sample's record
    former_newest="i8",  # before the clock last changed
    times=("i8", PENDING),  # of the pending samples' slots, in order
    values=("f8", PENDING),
    disorder="f4",  # recent samples that came after a later one
    filled="i2",
    kept_filled="i2",
    revised="i2",  # newest slots that have changed since the last row
    marks=("u1", PENDING),
    pending="u1",
    shown="u1",  # pending samples that are in the window: the first so many
    burst="u1",  # samples to wait for, before a hole is taken for a gap
    unjudged="u1",  # rows since the oldest late sample that has not been judged, plus 1
    off_step="u1",  # equal intervals in a row that are not the step
    off_phase="u1",  # samples in a row that fell at the edge of their slots
    off_clock="u1",  # samples in a row that keep the step, but not the series' clock
    fast_clock="u1",  # samples for which one from the future is still no surprise
    rewound="?",  # since the last row
    on_step="?",  # ever
)


@subroutine
def slots_between(earlier: int, later: int, step: int) -> int:
    return (later - earlier + step // 2) // step


@subroutine
def extend(values: Floats, marks: Ints, at: int, slots: int, filler: float, value: float) -> int:
    """Write a gap, then a sample, over so many slots from `at`, which may lie before the start."""
    for place in range(max(at, 0), at + slots):
        values[place], marks[place] = filler, GAP
    if at + slots > 0:
        values[at + slots - 1], marks[at + slots - 1] = value, ON_TIME
    return at + slots


@seldom
def overlay(state: Record, count: Count, kept: Floats, values: Floats, marks: Ints) -> None:
    """The kept window with the first `count` pending samples. `values` may be `kept` itself.

    `marks` are the kept window's, and are written over.
    """
    window, at, previous = len(kept), len(kept), kept[len(kept) - 1]
    for entry in range(count):
        at -= min(_advance(state, entry, window), window)
    copy(kept[window - max(at, 0) :], values)
    if count:
        staying = marks[window - max(at, 0) :]
        for place in range(len(staying)):
            marks[place] = staying[place]
    for entry in range(count):
        advance, value = _advance(state, entry, window), state.values[entry]
        filler = value if advance > window else previous
        at, previous = extend(values, marks, at, min(advance, window), filler, value), value
        if at > 0:
            marks[at - 1] = state.marks[entry]


@seldom
def store(values: Floats, marks: Ints, end: int, kept: Floats, packed: Ints) -> None:
    """Keep the window that ends a buffer."""
    copy(values[end - len(kept) : end], kept)
    pack(marks[end - len(kept) : end], packed)


@seldom
def filled_with(state: Record, count: Count, window: int) -> int:
    filled: int = state.kept_filled
    for entry in range(count):
        advance = _advance(state, entry, window)
        filled = 1 if advance > window else min(filled + advance, window)
    return filled


@subroutine
def _advance(state: Record, entry: int, window: int) -> int:
    """Slots from the sample before this pending one. More than `window` restarts the window."""
    if entry == 0 and state.kept_filled == 0:
        return window + 1
    before = state.times[entry - 1] if entry else state.kept_newest
    return slots_between(before, state.times[entry], state.step)


@seldom
def keep(state: Record, count: Count, kept: Floats, kept_marks: Ints) -> None:
    """Move the first `count` pending samples, which are in the window, into the kept one."""
    if count:
        overlay(state, count, kept, kept, kept_marks)
        state.kept_filled = filled_with(state, count, len(kept))
        state.kept_newest = state.times[count - 1]
        for entry in range(count, state.pending):
            _move(state, entry, entry - count)
        state.pending, state.shown = state.pending - count, state.shown - count


@subroutine
def position(state: Record, time: int) -> int:
    """Of the first pending sample that is not before this time's slot."""
    entry = 0
    while entry < state.pending and slots_between(state.times[entry], time, state.step) > 0:
        entry += 1
    return entry


@subroutine
def is_at(state: Record, entry: int, time: int) -> bool:
    return bool(entry < state.pending and not slots_between(state.times[entry], time, state.step))


@seldom
def insert(state: Record, entry: int, time: int, value: float, mark: int) -> None:
    if state.pending == 0:
        state.kept_newest, state.kept_filled = state.newest, state.filled
    for later in range(state.pending - 1, entry - 1, -1):
        _move(state, later, later + 1)
    state.times[entry], state.values[entry], state.marks[entry] = time, value, mark
    state.pending += 1


@subroutine
def _move(state: Record, old: Count, new: Count) -> None:
    state.times[new], state.values[new] = state.times[old], state.values[old]
    state.marks[new] = state.marks[old]
