"""Options of `gafcast evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.candidates import CandidateSettings

Baseline = Literal["last-value", "yesterday", "last-week", "holt-winters", "snarimax"]


class EvaluateSettings(CandidateSettings):
    baseline: Annotated[tuple[Baseline, ...], Repeats] = Field(
        (), description="Score only this baseline, and the last value. Repeat it for several."
    )
    smoothing: float = Field(
        0.0, ge=0, le=2, description="Score the networks as served with this --smoothing."
    )
    horizon: int = Field(1, ge=1, le=1000, description="Also score steps 1 to N of the path.")
    explain_every: int | None = Field(
        None, ge=1, description="Explain every N-th step. By default, what a model can afford."
    )
    report: Path | None = Field(None, description="Write the models side by side to this page.")
    plot: Path | None = Field(None, description="Draw the quantiles' calibration to this image.")
