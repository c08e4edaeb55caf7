from pathlib import Path

from pydantic import Field

from gafcast.daemon.settings.replay import PlaybackSettings
from gafcast.daemon.settings.traces import TypedTime


class ExplainSettings(PlaybackSettings):
    at: TypedTime = Field(description="The time that was forecast.")
    station: str | None = Field(None, description="Needed if the trace has several.")
    kpi: str | None = Field(None, description="Needed if the station has several.")
    as_json: bool = Field(False, alias="json", description="Print JSON.")
    plot: Path | None = Field(None, description="Draw it to a .png, .svg, .pdf or .html file.")
    reference: bool = Field(
        False, description="Use the shap library's explainer, and say how far ours is from it."
    )
