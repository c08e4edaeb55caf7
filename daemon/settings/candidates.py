"""What `evaluate` and `stress` share: the models to compare, and how to train those only named."""

from typing import Annotated, cast

from pydantic import Field

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.calendar import CalendarSettings
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.kpis import Direction, KindSettings
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.networks import NETWORKS

_SERVED = EngineSettings.model_fields


class CandidateSettings(TraceSettings, CalendarSettings, KindSettings):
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

    def serving(self, window: int | None) -> EngineSettings:
        """The settings of the engine that judges a model with this window, or with any.

        It is fed a counter's increases.
        """
        return EngineSettings.of(
            timezone=self.timezone,
            holidays=self.holidays,
            window=window or self.window,
            kind={kpi: kind.replace("counter", "volume") for kpi, kind in self.kind.items()},
            bad=self.bad,
            warnings_per_week=self.warnings_per_week,
        )
