"""Settings that decide the engine's results. They mean the same in every command."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from gafcast.daemon.settings.base import Duration, Repeats, Settings, milliseconds, parse_duration
from gafcast.daemon.settings.calendar import CalendarSettings
from gafcast.daemon.settings.kpis import KpiSettings

FARTHEST = timedelta(days=7)  # ahead: the longest cycle that a series learns

WarningsPerWeek = Annotated[
    float,
    Field(ge=0.01, le=100, description="Warnings to expect from one healthy series in a week."),
]


class GridSettings(Settings):
    window: int = Field(300, ge=8, le=4096, description="Samples that a forecast looks back on.")
    step: Duration | None = Field(
        None,
        ge=timedelta(seconds=1),
        le=timedelta(days=31),
        description="Time between samples, such as 3m. By default, read from the trace.",
    )


class InventorySettings(Settings):
    inventory: Path | None = Field(
        None,
        description="A table that gives stations labels, such as site and region. "
        "Problems are grouped by them.",
    )


class EngineSettings(KpiSettings, InventorySettings, GridSettings, CalendarSettings):
    model: str = Field(
        "online",
        description="'online', a file that `train` wrote, or a pretrained model such as "
        "amazon/chronos-2.",
    )
    shadow: str | None = Field(
        None, description="A second model to score and explain on the same samples, unpublished."
    )
    smoothing: float = Field(
        0.0,
        ge=0,
        le=2,
        description="Make a network robust: pool its forecasts for copies of the window with this "
        "much relative noise (σ), such as 0.25.",
    )
    horizon: int = Field(1, ge=1, le=1000, description="Add the forecasts for steps 1 to N.")
    ahead: Annotated[tuple[str, ...], Repeats] = Field(
        (), max_length=16, description="Add forecasts for these lead times, such as 1h,6h,24h."
    )
    within: Duration = Field(
        timedelta(hours=1),
        ge=timedelta(seconds=1),
        le=FARTHEST,
        description="The span in which `chance` is that of crossing a --limit.",
    )
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Repeats] = Field(
        (), max_length=99, description="Add these quantiles to each forecast, such as 0.1,0.9."
    )
    explain_every: int = Field(
        1, ge=1, description="Explain each series every N-th step, and when an incident opens."
    )
    error_risk: Literal["off", "errors", "correlation"] = Field(
        "errors",
        description="Widen the interval when a large error is likely, judging by the recent errors "
        "or by the correlation too.",
    )
    warnings_per_week: WarningsPerWeek = 3.0
    maintenance: Path | None = Field(
        None, description="A file of maintenance windows, in which stations are muted."
    )
    max_series: int | None = Field(
        None,
        ge=1,
        description="Series to keep at most, in each partition. Samples of others are rejected. "
        "By default, as many as fit in the memory that the process may use.",
    )

    @field_validator("quantiles", mode="before")
    @classmethod
    def _split_levels(cls, given: object) -> object:
        parts = given if isinstance(given, list | tuple) else [given]
        return sorted({float(level) for part in parts for level in str(part).split(",")})

    @field_validator("ahead", mode="before")
    @classmethod
    def _split_lead_times(cls, given: object) -> object:
        parts = given if isinstance(given, list | tuple) else [given]
        names = [name.strip().lower() for part in parts for name in str(part).split(",")]
        by_duration = {parse_duration(name): name for name in reversed(names)}
        if not all(timedelta(seconds=1) <= duration <= FARTHEST for duration in by_duration):
            raise ValueError(f"expected lead times from 1s to {FARTHEST.days}d")
        return [by_duration[duration] for duration in sorted(by_duration)]

    @property
    def lead_times(self) -> tuple[int, ...]:
        """Those of `ahead`, in milliseconds."""
        return tuple(milliseconds(parse_duration(name)) for name in self.ahead)

    @model_validator(mode="after")
    def _risk_needs_every_step(self) -> Self:
        if self.error_risk == "correlation" and self.explain_every > 1:
            raise ValueError(
                "--error-risk correlation needs every step explained: --explain-every 1"
            )
        return self
