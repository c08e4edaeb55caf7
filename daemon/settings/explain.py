from pathlib import Path

from pydantic import Field

from gafcast.daemon.settings.replay import PlaybackSettings
from gafcast.daemon.settings.traces import TypedTime


class ExplainSettings(PlaybackSettings):
    at: TypedTime = Field(description="The time that was forecast, such as '2026-11-03 08:15'.")
    station: str | None = Field(None, description="The station, if the trace has several.")
    kpi: str | None = Field(None, description="The KPI, if the station has several.")
    as_json: bool = Field(False, alias="json", description="Print JSON in place of the tables.")
    plot: Path | None = Field(None, description="Draw it to a .png, .svg, .pdf or .html file.")
    reference: bool = Field(
        False,
        description="Explain with shap, pyts and scipy, and say how far gafcast differs.",
    )
