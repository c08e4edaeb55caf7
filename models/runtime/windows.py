"""A block's windows, laid on one flat array so that a series' consecutive windows overlap.

A new sample then costs one write, not a copy of its window.
"""

from typing import NamedTuple

import numpy as np

from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.buffers import blank
from gafcast.models.runtime.compiled import compiled, subroutine

# Typed as a series and a place are: numba compiles a function again for each literal argument.
NOBODY, START = np.int32(-1), np.int64(0)


class Windows(NamedTuple):
    buffer: Floats
    starts: Ints  # one for each row
    length: int

    @classmethod
    def of(cls, matrix: Floats) -> "Windows":
        rows, length = matrix.shape
        return cls(matrix.ravel(), np.arange(rows, dtype=np.int32) * length, length)

    def take(self, rows: Ints) -> Floats:
        """Copies of these rows' windows, [rows, length]."""
        windows: Floats = np.empty((len(rows), self.length), self.buffer.dtype)
        _take(self.buffer, self.starts[rows], windows)
        return windows

    def one(self, row: int) -> Floats:
        return self.buffer[self.starts[row] :][: self.length].copy()


def blank_buffer(rows: int, window: int) -> Floats:
    """Room for the worst case: every row lays its own window and then fills a gap as long."""
    return blank((2 * rows + 1) * window)


@compiled
def _take(buffer: Floats, starts: Ints, out: Floats) -> None:
    for n in range(len(starts)):
        copy(buffer[starts[n] : starts[n] + out.shape[1]], out[n])


@subroutine
def switch(buffer: Floats, end: int, kept: Floats, leaving: np.int32, entering: np.int32) -> int:
    """Keep the window that ends the buffer as `leaving`'s, then lay `entering`'s after it.

    A series switches to itself before it edits its past, so that earlier rows don't see the edit.
    """
    length: int = kept.shape[1]
    if leaving != NOBODY:
        copy(buffer[end - length : end], kept[leaving])
    if entering == NOBODY:
        return end
    copy(kept[entering], buffer[end : end + length])
    return end + length


@subroutine
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):  # several times faster than numba's slice assignment
        target[i] = source[i]


@subroutine
def extremes(window: Floats) -> tuple[float, float]:
    """Of finite float64s. Compared as integers, since numba's float `min` does not use SIMD."""
    bits = window.view(np.int64)
    low = high = _in_order(bits[0])
    for i in range(len(bits)):
        low, high = min(low, _in_order(bits[i])), max(high, _in_order(bits[i]))
    return _as_float(_in_order(low)), _as_float(_in_order(high))


@subroutine
def _in_order(bits: int) -> int:
    """Flips a negative float's bits so that all floats order as their integers do, and back."""
    return bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@subroutine
def _as_float(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
