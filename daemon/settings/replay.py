"""What `replay` shares with `demo` and `explain`, and its own settings."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.settings.traces import TraceSettings


class PlaybackSettings(TraceSettings, EngineSettings):
    """What decides a replay's results."""


class OutputSettings(ServingSettings):
    """Where a replay's results go."""

    out: Path = Field(description="The folder for the results.")
    format: Literal["parquet", "csv"] = Field("parquet", description="The forecasts file's format.")
    no_report: bool = Field(False, description="Leave out report.html.")
    openmetrics: bool = Field(False, description="Write metrics.om, to load into Prometheus.")
    speed: float | None = Field(None, gt=0, description="Play at this multiple of real time.")


class ReplaySettings(OutputSettings, PlaybackSettings):
    plan: bool = Field(
        False, description="Only print how each file would be read, as a config file."
    )
    serve: bool = Field(False, description="Keep serving the page and /metrics, until stopped.")

    @model_validator(mode="before")
    @classmethod
    def _plan_needs_no_folder(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"out": Path()} | given if given.get("plan") else given
