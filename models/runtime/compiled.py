"""How gafcast's loops are compiled, and kept on disk."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from gafcast import InputError

Loop = TypeVar("Loop", bound=Callable[..., Any])

# An option left out is inherited from whichever caller is compiled first.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": False,
    "forceinline": False,
    "no_cfunc_wrapper": True,
}

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from gafcast\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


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
    options = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Loop, _Subroutine(part, targetoptions=options))


def _cached(loop: Loop, **options: object) -> Loop:
    dispatcher = numba.njit(**_OPTIONS | options, nogil=True)(loop)
    dispatcher._cache = _Cache(loop)
    return cast(Loop, dispatcher)


def _checksums(file: Path) -> list[int]:
    """Of a file, and of all of gafcast's that it draws subroutines and constants from."""
    files = [file]
    for reached in files:
        files += sorted(_read(reached)[1].difference(files))
    return [_read(reached)[0] for reached in files]


@cache
def _read(file: Path) -> tuple[int, set[Path]]:
    """A file's checksum, and the files that it imports."""
    text = file.read_text("utf-8")
    paths = (
        _ROOT.joinpath(*module.split("."), name)  # a name may be a module itself
        for module, names in _IMPORT.findall(text)
        for name in ("", *re.findall(r"\b[a-z_]\w*", names))
    )
    forms = (form for path in paths for form in (path.with_suffix(".py"), path / "__init__.py"))
    return crc32(text.encode()), set(filter(Path.is_file, forms))


class _Subroutine(CPUDispatcher):  # type: ignore[misc]
    def __call__(self, *arguments: object) -> object:
        """The compiled code has no entry for Python, and calling it would crash."""
        return self.py_func(*arguments)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, loop: Callable[..., Any]) -> None:
        """numba watches a loop's own file only, and would run stale code after an upgrade."""
        try:
            super().__init__(loop)
        except RuntimeError:  # neither the install nor the home folder can be written
            raise InputError(
                "Compiled code cannot be kept. Set NUMBA_CACHE_DIR to a folder that you can write."
            ) from None
        self._cache_file._source_stamp = sorted(_checksums(Path(loop.__code__.co_filename)))

    def load_overload(self, signature: object, context: object) -> object:
        """numba would first import its whole compiler and scipy, a third of a short run."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, result: object) -> None:
        """numba writes its index first. If it got no further, that would vouch for stale code."""
        files = self._cache_file
        if not files._load_index():
            for stale in Path(self.cache_path).glob(f"{Path(files._index_name).stem}.*.nbc"):
                stale.unlink(missing_ok=True)
        super().save_overload(signature, result)
