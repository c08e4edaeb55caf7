"""Names for the arrays that pass between stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# A structured array. Compiled loops read its fields as attributes, numpy reads them by name.
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any


def fields(**types: Any) -> np.dtype[np.void]:
    """A record type from named fields: `fields(level="f8", profile=("f4", 96))`."""
    return np.dtype(list(types.items()), align=True)


def stable_order(keys: Ints) -> Ints:
    """As a stable `argsort`. Keys of int32 are series numbers, and so never negative."""
    if keys.dtype == np.int32 and keys.max(initial=0) < 1 << 16:
        keys = keys.astype(np.uint16)  # numpy sorts these by radix, several times faster
    return np.argsort(keys, kind="stable")
