"""Options of `gafcast stress`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from gafcast.daemon.settings.candidates import CandidateSettings


class StressSettings(CandidateSettings):
    eta: tuple[Annotated[float, Field(gt=0, le=10)], ...] = Field(
        (0.1, 0.25, 0.5, 0.75, 1.0, 1.5),
        min_length=1,
        max_length=20,
        description="Sizes of the additive attack, such as 0.5,1. Six from 0.1 to 1.5 by default.",
    )
    attack_step: tuple[Annotated[int, Field(ge=1, le=100)], ...] = Field(
        (1,), min_length=1, description="The steps ahead to attack, such as 1,5. By default, 1."
    )
    rho: tuple[Annotated[float, Field(ge=-1, le=1000)], ...] = Field(
        (-0.9, -0.5, 0.0, 1.0, 4.0, 9.0),
        min_length=1,
        max_length=20,
        description="Errors of the time shift's new sample. Six from -0.9 to 9 by default.",
    )
    horizon: int = Field(5, ge=1, le=1000, description="Steps compared across the time shift.")
    points: int = Field(64, ge=1, le=1000, description="Forecasts to perturb, spread evenly.")
    smoothing: float = Field(
        0.25, ge=0, le=2, description="Also try each network smoothed, with this σ. 0 for none."
    )
    noise: float = Field(
        0.0, ge=0, le=2, description="Also train each named network on noisy copies, with this σ."
    )
    plot: Path | None = Field(None, description="Draw both curves to this image.")

    @field_validator("eta", "attack_step", "rho", mode="before")
    @classmethod
    def _split_list(cls, given: object) -> object:
        parts = given if isinstance(given, list | tuple) else [given]
        return sorted({float(number) for part in parts for number in str(part).split(",")})
