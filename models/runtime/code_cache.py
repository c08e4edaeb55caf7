"""Keeps compiled loops on disk, named by the source that they were built from.

numba watches a loop's own file only, and would run stale code once a subroutine or a constant
changed in another. Its setting `CACHE_LOCATOR_CLASSES` lets gafcast name the files instead.
"""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import config
from numba.core import caching
from numba.core.runtime import rtsys

from gafcast import InputError
from gafcast.models.runtime.linking import LoadedLibrary, making

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from gafcast\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


class _NamedBySource:
    def __init__(self, loop: Any, file: str) -> None:
        super().__init__(loop, file)  # type: ignore[call-arg]
        self._name = f"{loop.__code__.co_firstlineno}-{_checksum(Path(file))}"

    def get_disambiguator(self) -> str:
        return self._name

    @classmethod
    def get_suitable_cache_subpath(cls, file: str) -> str:
        """Not by the install's path, so that clones and moved installs share their code."""
        return "gafcast"


class InCacheDir(_NamedBySource, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    pass


class BesideSource(_NamedBySource, caching.InTreeCacheLocator):  # type: ignore[misc]
    pass


class InHome(_NamedBySource, caching.UserWideCacheLocator):  # type: ignore[misc]
    pass


_LOCATORS = ",".join(f"{__name__}.{one.__name__}" for one in (InCacheDir, BesideSource, InHome))


class _QuickLoad(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: Any) -> object:
        """numba would first import its whole compiler and scipy: 0.2 s, a third of a short run.

        No setting prevents that, so this uses numba's private names.
        """
        rtsys.initialize(context)
        with making(LoadedLibrary, context):
            return self._load_overload(signature, context)


def keep_on_disk(dispatcher: Any) -> Any:
    others, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, _LOCATORS
    try:
        dispatcher._cache = _QuickLoad(dispatcher.py_func)
    except RuntimeError:  # neither the install nor the home folder can be written
        raise InputError(
            "Compiled code cannot be kept. Set NUMBA_CACHE_DIR to a folder that you can write."
        ) from None
    finally:
        config.CACHE_LOCATOR_CLASSES = others
    return dispatcher


@cache
def _checksum(file: Path) -> str:
    """Of a file, and of all of gafcast's that it draws subroutines and constants from."""
    files = [file]
    for reached in files:
        files += sorted(_read(reached)[1].difference(files))
    return sha256(b"".join(sorted(_read(reached)[0] for reached in files))).hexdigest()[:16]


@cache
def _read(file: Path) -> tuple[bytes, set[Path]]:
    """A file's checksum, and the files that it imports."""
    text = file.read_text("utf-8")
    imported = set[Path]()
    for module, names in _IMPORT.findall(text):
        path = _ROOT.joinpath(*module.split("."))
        if not path.is_dir():
            imported.add(path.with_suffix(".py"))
            continue
        for name in ("", *re.findall(r"\b[a-z_]\w*", names)):  # a name may be a module itself
            imported |= {(path / name).with_suffix(".py"), path / name / "__init__.py"}
    return sha256(text.encode()).digest(), set(filter(Path.is_file, imported))
