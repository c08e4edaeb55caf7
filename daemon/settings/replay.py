from pathlib import Path
from typing import Literal

from pydantic import Field

from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.settings.traces import TraceSettings


class PlaybackSettings(TraceSettings, EngineSettings):
    """What decides a replay's results."""


class OutputSettings(ServingSettings):
    """Where they go."""

    out: Path = Field(description="The folder for the results.")
    format: Literal["parquet", "csv"] = Field("parquet", description="Of the forecasts file.")
    no_report: bool = Field(False, description="Leave out report.html.")
    openmetrics: bool = Field(False, description="Write metrics.om, to load into Prometheus.")
    speed: float | None = Field(None, gt=0, description="Play at this multiple of real time.")


class ReplaySettings(OutputSettings, PlaybackSettings):
    serve: bool = Field(False, description="Serve the page and /metrics, until stopped.")
