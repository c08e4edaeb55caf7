"""How gafcast's loops are compiled. With NUMBA_DISABLE_JIT=1 they run as Python instead."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from gafcast.models.runtime.code_cache import keep_on_disk
from gafcast.models.runtime.linking import LoopCompiler, share

Loop = TypeVar("Loop", bound=Callable[..., Any])

# An option left out is inherited from whichever caller is compiled first.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": False,
    "forceinline": False,
    "no_cfunc_wrapper": True,
}


def compiled(loop: Loop) -> Loop:
    """A loop that Python calls. It is compiled on first use, and can make no array or list.

    That spares each of its slices an atomic reference count.
    """
    return _cached(loop, _nrt=False)


def allocating(loop: Loop) -> Loop:
    """As `compiled`, for a loop that makes arrays or lists."""
    return _cached(loop, _nrt=True)


def vectorised(loop: Loop) -> Loop:
    """As `compiled`, and free to reorder sums so that they use SIMD. NaN keeps its meaning.

    It is always inlined. Otherwise a caller fresh from the compiler and one from the cache link to
    different copies of it, which sum in different orders.
    """
    return _cached(loop, _nrt=False, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)


def subroutine(part: Loop) -> Loop:
    """A part of a loop. It is compiled only to be inlined in other loops, which is quicker."""
    share(part, **_OPTIONS | {"forceinline": True})
    return part


def seldom(part: Loop) -> Loop:
    """A subroutine for rare cases, or one with long loops. Its callers share one copy."""
    share(part, **_OPTIONS)
    return part


def _cached(loop: Loop, **options: object) -> Loop:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(loop)  # loops count on 0 / 0 being a quiet NaN
    dispatcher = numba.njit(**_OPTIONS | options, nogil=True, pipeline_class=LoopCompiler)(loop)
    return cast(Loop, keep_on_disk(dispatcher))
