"""The decoder, with samples from the future among its rejects."""

from typing import Any

from gafcast.daemon.inputs import formats
from gafcast.daemon.inputs.formats import FUTURE_STEPS, REASONS, Decoded, Reject
from gafcast.daemon.inputs.formats.decoded import Row

__all__ = ["FUTURE_STEPS", "REASONS", "Decoded", "Decoder", "Reject", "Row"]


class Decoder(formats.Decoder):
    def decode(self, *arguments: Any, **named: Any) -> Decoded:
        return super().decode(*arguments, **named).without_early()
