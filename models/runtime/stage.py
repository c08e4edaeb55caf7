"""What every stage of the engine shares: the rows it reads and how it keeps state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Ints, fields

# One new sample, placed on its series' grid. A series' rows are in time order, unless `rewound`.
ROW = fields(
    time="i8",  # of its slot, since the epoch
    step="i8",
    value="f8",  # finite, as measured
    series="i4",
    advance="i4",  # slots since the series' previous sample: 1 without a gap, 0 for its first
    filled="i4",  # slots in the window so far; a gap longer than the window restarts it at 1
    fresh="i4",  # newest slots that changed since the previous row: gap fills and late samples
    start="i4",  # where its window begins on the block's window buffer
    rewound="?",  # it lies before the previous row, which was wrong, early or on another clock
    kind="u1",  # of its KPI, as a place in `KINDS`
    top="u1",  # 1 or 100 for a share, and else 0
)


class Stage:
    """Owns arrays whose first axis is the series. All zeros is the state of a new series.

    A subclass keeps each as an attribute of length 0 and names it in `state`. Growing, evicting,
    snapshots and restores then need nothing more from it.
    """

    state: tuple[str, ...] = ()

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in self.state}

    def grow(self, capacity: int) -> None:
        for name, old in self.arrays().items():
            new = np.zeros((capacity, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            setattr(self, name, new)

    def restore(self, part: str, saved: NDArray[Any] | None, count: int) -> None:
        """Take a saved array over by field name, with zero for what it lacks."""
        current = getattr(self, part)
        shape = count, *current.shape[1:]
        if saved is not None and (saved.dtype, saved.shape) == (current.dtype, shape):
            setattr(self, part, saved.view(current.dtype))  # no copy: it may be gigabytes
            return
        restored = np.zeros(shape, current.dtype)
        if saved is not None:
            _fill(restored, saved)
        setattr(self, part, restored)

    def forget(self, series: Ints) -> None:
        for array in self.arrays().values():
            array[series] = np.zeros((), array.dtype)


def _fill(target: NDArray[Any], saved: NDArray[Any]) -> None:
    """A field with no place is an error: only a migration may decide that one can go."""
    if saved.shape != target.shape or bool(saved.dtype.names) != bool(target.dtype.names):
        raise ValueError("has another shape")
    if saved.dtype.names is None:
        target[...] = saved
    for name in saved.dtype.names or ():
        if name not in (target.dtype.names or ()):
            raise ValueError(f"has an unknown field, {name}")
        _fill(target[name], saved[name])
