"""Options of `gafcast check`: those of `run`, so that one command line serves both."""

from pathlib import Path

from pydantic import Field

from gafcast.daemon.settings.run import StreamSettings


class CheckSettings(StreamSettings):
    state: Path | None = Field(None, description="The folder for snapshots.")
    messages: int = Field(5, ge=0, le=1000, description="Messages to show as they are read.")
