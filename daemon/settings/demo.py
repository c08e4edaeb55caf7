from pathlib import Path

from pydantic import Field

from gafcast.daemon.settings.engine import EngineSettings, WarningsPerWeek
from gafcast.daemon.settings.replay import OutputSettings


class DemoSettings(OutputSettings, EngineSettings):
    out: Path = Field(Path("demo-out"), description="The folder for the results.")
    stations: int = Field(24, ge=1, le=10_000, description="Stations to simulate.")
    days: float = Field(16, ge=1, le=366, description="Days to simulate.")
    seed: int = Field(0, ge=0, description="The same seed gives the same fleet.")
    # A tenth of the usual, so that the planted incidents stand out in what is printed.
    warnings_per_week: WarningsPerWeek = 0.3
