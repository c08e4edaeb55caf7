"""What `evaluate` and `stress` share: the models to compare, and how to train those only named."""

from typing import Annotated

from pydantic import Field

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.networks import NETWORKS


class CandidateSettings(TraceSettings):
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
