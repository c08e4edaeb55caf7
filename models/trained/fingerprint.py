"""Tells a series from a copy of one that was trained on, whatever its name, units or rounding.

A fingerprint is whether the series rose or fell, at evenly spread steps of its trained period.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Bools, Floats, Ints
from gafcast.models.runtime.compiled import compiled, subroutine

PROBES = 256  # steps; a tenth of the period still holds enough to tell two series apart
WORDS = PROBES // 64
# A copy never moves against its original, bar a corrected sample. Neighbours often do.
LEAST_OPPOSED = 4  # probes
LEAST_OPPOSED_SHARE = 0.05  # of the probes at which both series moved

_NEITHER = ord("1")  # as text, a fall is 0 and a rise is 2


def fingerprint(values: Floats) -> str:
    """`values` run from the first sample trained on to the last."""
    moves = _moves(values, _probes(np.array([len(values) - 1])))
    return (moves + _NEITHER).tobytes().decode()


class Fingerprints:
    """Of many series at one step, each with its first and last time."""

    def __init__(self, marks: Sequence[str], periods: Ints, step: int) -> None:
        text = "".join(mark.ljust(PROBES, chr(_NEITHER)) for mark in marks)
        self._rose, self._fell = _bits(np.frombuffer(text.encode(), np.int8) - _NEITHER)
        firsts, lasts = periods.T
        spans = np.column_stack([(lasts - firsts) // step, firsts])
        distinct, self._period = np.unique(spans, axis=0, return_inverse=True)
        (self._lengths, self._firsts), self._step = distinct.T, step

    def differ_from(self, values: Floats, start: int) -> Bools:
        """For each, whether this is plainly another series. With too little to go on, it is not."""
        firsts = (self._firsts - start + self._step // 2) // self._step
        # Stations that are sampled seconds apart have the same slots, which are read once.
        new = np.r_[True, (np.diff(firsts) != 0) | (np.diff(self._lengths) != 0)]
        slots = firsts[new, None] + _probes(self._lengths[new])
        moves = _moves(values, slots)
        moves[:, 1:][np.diff(slots) == 0] = 0  # in a short period some probes share a step
        differ = np.empty(len(self._period), np.bool_)
        _compare(self._rose, self._fell, *_bits(moves), (new.cumsum() - 1)[self._period], differ)
        return differ


def _bits(moves: NDArray[np.int8]) -> tuple[Ints, Ints]:
    """The rises and the falls, each [fingerprints, WORDS]."""
    rose, fell = (np.packbits(side).view(np.uint64) for side in (moves > 0, moves < 0))
    return rose.reshape(-1, WORDS), fell.reshape(-1, WORDS)


@compiled
def _compare(rose: Ints, fell: Ints, up: Ints, down: Ints, period: Ints, differ: Bools) -> None:
    """A few nanoseconds each, so that even a national fleet's cost less than scoring one series."""
    for n in range(len(differ)):
        opposed = moved = 0
        for word in range(WORDS):
            rises, falls = up[period[n], word], down[period[n], word]
            opposed += _count(rose[n, word] & falls | fell[n, word] & rises)
            moved += _count((rose[n, word] | fell[n, word]) & (rises | falls))
        differ[n] = opposed >= max(LEAST_OPPOSED, LEAST_OPPOSED_SHARE * moved)


@subroutine
def _count(bits: np.uint64) -> int:
    """The compiler knows this loop, and makes it one instruction."""
    count = 0
    while bits:
        bits, count = bits & (bits - np.uint64(1)), count + 1
    return count


def _probes(steps: Ints) -> Ints:
    """For periods of so many steps, the slots whose next step is looked at: [periods, PROBES]."""
    return steps[:, None] * np.arange(PROBES) // PROBES


def _moves(values: Floats, slots: Ints) -> NDArray[np.int8]:
    """1 for a rise after the slot and -1 for a fall. 0 for neither, a gap, or no such slot."""
    now, then = values.take(slots, mode="clip"), values.take(slots + 1, mode="clip")
    moves: NDArray[np.int8] = (then > now).astype(np.int8) - (then < now)
    return moves
