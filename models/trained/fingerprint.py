"""Tells a series from a copy of one that was trained on, whatever its name, units or rounding.

A fingerprint is whether the series rose or fell, at evenly spread steps of its trained period.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Bools, Floats, Ints

PROBES = 256  # steps; a tenth of the period still holds enough to tell two series apart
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
        self._moves = np.frombuffer(text.encode(), np.int8).reshape(-1, PROBES) - _NEITHER
        distinct, self._period = np.unique(periods, axis=0, return_inverse=True)
        firsts, lasts = distinct.T
        self._times, self._step = firsts[:, None] + step * _probes((lasts - firsts) // step), step
        # In a short period some probes share a step, which counts once.
        self._repeats = np.diff(self._times, prepend=-np.inf) == 0

    def differ_from(self, values: Floats, start: int) -> Bools:
        """For each, whether this is plainly another series. With too little to go on, it is not."""
        moves = _moves(values, (self._times - start + self._step // 2) // self._step)
        moves[self._repeats] = 0
        agreement = moves[self._period] * self._moves
        least = np.maximum(LEAST_OPPOSED, LEAST_OPPOSED_SHARE * (agreement != 0).sum(1))
        differ: Bools = (agreement < 0).sum(1) >= least
        return differ


def _probes(steps: Ints) -> Ints:
    """For periods of so many steps, the slots whose next step is looked at: [periods, PROBES]."""
    return steps[:, None] * np.arange(PROBES) // PROBES


def _moves(values: Floats, slots: Ints) -> NDArray[np.int8]:
    """1 for a rise after the slot and -1 for a fall. 0 for neither, a gap, or no such slot."""
    now, then = values.take(slots, mode="clip"), values.take(slots + 1, mode="clip")
    moves: NDArray[np.int8] = (then > now).astype(np.int8) - (then < now)
    return moves
