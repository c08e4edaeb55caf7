"""The engine and all input and output."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gafcast.daemon.playback.collected import replay

__all__ = ["replay"]


def __getattr__(name: str) -> Any:
    """`replay` loads on first use, so that `gafcast --help` does not wait for numba and polars."""
    if name != "replay":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gafcast.daemon.playback.collected import replay

    return replay
