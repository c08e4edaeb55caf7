"""Messages as collectors send them, read the same from Kafka and from files.

    bytes → `Reader` (framing, then one module a format) → points → `Fields` (the options) → samples

A format is a module with `matches` and `read`, which yields `Point`s, and a line in `reader.py`.
"""

from gafcast.daemon.inputs.formats.decoded import REASONS, Decoded, Group, Reject
from gafcast.daemon.inputs.formats.decoder import FUTURE_STEPS, Decoder, Message
from gafcast.daemon.inputs.formats.registry import RegistryDownError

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
