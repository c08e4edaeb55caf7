"""How gafcast's loops are compiled.

numba notices edits to a loop's own file only. After changing a compiled function or a constant
that loops in other files use, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract", "nsz"}


def compiled(loop: Loop) -> Loop:
    """Compile on first use and keep the result on disk."""
    return cast(Loop, numba.njit(**_OPTIONS)(loop))


def vectorised(loop: Loop) -> Loop:
    """As `compiled`, and free to reorder sums so that they use SIMD. NaN keeps its meaning.

    It is always inlined. Otherwise a caller fresh from the compiler and one from the cache link to
    different copies of it, which sum in different orders.
    """
    return cast(Loop, numba.njit(**_OPTIONS, fastmath=_REORDER, forceinline=True)(loop))
