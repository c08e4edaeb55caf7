"""Messages as collectors send them, read the same from Kafka and from files.

    bytes → `MessageReader` (framing, then a format) → points → `Fields` (the options) → samples

A format is a module with `matches` and `read`, which yields `Point`s, and a line in `reader.py`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gafcast.daemon.inputs.formats.decoded import REASONS, Decoded, Group, Reject

if TYPE_CHECKING:
    from gafcast.daemon.inputs.formats.decoder import FUTURE_STEPS, Decoder, Message
    from gafcast.daemon.inputs.formats.registry import RegistryDownError
else:

    def __getattr__(name: str) -> object:
        """These load every format, which a replay of tables has no use for."""
        if name not in __all__:
            raise AttributeError(name)
        home = "registry" if name == "RegistryDownError" else "decoder"
        return getattr(import_module(f"{__name__}.{home}"), name)


__all__ = [
    "FUTURE_STEPS",
    "REASONS",
    "Decoded",
    "Decoder",
    "Group",
    "Message",
    "RegistryDownError",
    "Reject",
]
