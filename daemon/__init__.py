"""The engine and all input and output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gafcast.models.runtime.call_stack import with_stack_room

if TYPE_CHECKING:
    from gafcast.daemon.api.forecaster import Forecaster
    from gafcast.daemon.api.replaying import replay
    from gafcast.daemon.api.stream import Stream

__all__ = ["Forecaster", "Stream", "replay"]

_MODULES = {"Forecaster": "forecaster", "Stream": "stream", "replay": "replaying"}


def __getattr__(name: str) -> Any:
    """These load on first use, so that `gafcast --help` does not wait for numba and polars."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(with_stack_room(lambda: import_module(f"{__name__}.api.{_MODULES[name]}")), name)
