"""What `evaluate` and `stress` share: the models to compare, and how to train those only named."""

from typing import Annotated, cast

from pydantic import Field, field_validator

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.calendar import CalendarSettings
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.kpis import Direction
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.networks import NETWORKS

_SERVED = EngineSettings.model_fields


class CandidateSettings(TraceSettings, CalendarSettings):
    model: Annotated[tuple[str, ...], Repeats] = Field(
        ("online",),
        min_length=1,
        max_length=32,
        description="'online' (the default), a model file, or a network to train first: "
        f"{', '.join(NETWORKS)}. Repeat it for several.",
    )
    epochs: int | None = Field(
        None, ge=1, le=10_000, description="Passes over the data at most, for a network to train."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same result.")
    as_json: bool = Field(False, alias="json", description="Print JSON in place of the tables.")
    # They decide what counts as an outage, which the models do not learn from.
    bad: dict[str, Direction] = Field({}, description=_SERVED["bad"].description)
    warnings_per_week: float = cast(float, _SERVED["warnings_per_week"])

    @field_validator("bad", mode="before")
    @classmethod
    def _as_served(cls, given: object) -> object:
        return EngineSettings.model_validate({"bad": given}).bad

    def serving(self, window: int | None) -> EngineSettings:
        """The settings of the engine that judges a model with this window, or with any."""
        return EngineSettings.of(
            timezone=self.timezone,
            holidays=self.holidays,
            window=window or self.window,
            bad=self.bad,
            warnings_per_week=self.warnings_per_week,
        )
