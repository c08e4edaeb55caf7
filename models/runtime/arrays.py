"""Names for the arrays that pass between stages."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# A structured array. Compiled loops read its fields as attributes, numpy reads them by name.
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

_INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"


class _Attributes(np.void):  # type: ignore[misc]
    """A record as loops see it when they run as Python: fields are attributes, and 64 bits wide."""

    def __getattribute__(self, name: str) -> Any:
        if name not in super().__getattribute__("dtype").names:
            return super().__getattribute__(name)
        value = self[name]
        if isinstance(value, np.integer):
            return np.int64(value)
        return np.float64(value) if isinstance(value, np.floating) else value

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def fields(**types: Any) -> np.dtype[np.void]:
    """A record type from named fields: `fields(level="f8", profile=("f4", 96))`."""
    layout = np.dtype(list(types.items()), align=True)
    return np.dtype((_Attributes, layout)) if _INTERPRETED else layout


def stable_order(keys: Ints) -> Ints:
    """As a stable `argsort`. Keys of int32 are series numbers, and so never negative."""
    if keys.dtype == np.int32 and keys.max(initial=0) < 1 << 16:
        keys = keys.astype(np.uint16)  # numpy sorts these by radix, several times faster
    return np.argsort(keys, kind="stable")
