"""What an output is given to write to."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from gafcast.daemon.settings.base import Settings


class Sender(Protocol):
    """Kafka, as an output sees it. What it takes is confirmed before the next checkpoint."""

    def send(
        self,
        topic: str,
        keys: Sequence[bytes],
        values: Sequence[bytes],
        partition: int | None = None,
    ) -> None: ...


class Destinations(NamedTuple):
    settings: Settings  # the command's own
    sender: Sender | None = None  # in `run`
    folder: Path | None = None  # in `replay` and `demo`; its files reach `--out` at the end
