"""Options of `gafcast check`: those of `run`, so that one command line serves both."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr

from gafcast.daemon.settings.run import StreamSettings


class CheckSettings(StreamSettings):
    state: Path | None = Field(None, description="The folder for snapshots.")
    messages: int = Field(5, ge=0, le=1000, description="Messages to show as they are read.")
    save_config: Path | None = Field(
        None, description="Write the config file that is printed to this new file too."
    )

    _typed: dict[str, Any] = PrivateAttr()

    @classmethod
    def of(cls, /, **options: Any) -> Self:
        settings = super().of(**options)
        settings._typed = options
        return settings

    @property
    def typed(self) -> dict[str, Any]:
        """The options as they were given, from which a config file can be written."""
        return self._typed
