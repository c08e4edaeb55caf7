"""Options of `gafcast train`."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.settings.kpis import KindSettings
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.networks import NETWORKS


class TrainSettings(TraceSettings, BrokerSettings, KindSettings):
    kafka: str = Field("", description="HOST:PORT of a broker, to read --topic in place of files.")
    topic: str = Field("", description="The topic of samples to train on, if no FILE is given.")
    model: str = Field(description=f"The network: {', '.join(NETWORKS)}.")
    out: Path = Field(description="The model file to write, such as model.safetensors.")
    recipe: Literal["default", "poster", "article"] = Field(
        "default", description="How to train. 'article' has a window of 30."
    )
    epochs: int | None = Field(
        None, ge=1, le=10_000, description="Passes over the data at most. The recipe sets it."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same model.")
    device: str = Field("cpu", description="cpu, cuda, or cuda:N for one GPU of several.")
    horizon: int = Field(
        1, ge=1, le=1000, description="Learn steps 1 to N directly, if the recipe's are fewer."
    )
    quantile_head: bool = Field(False, description="Learn the quantiles of t+1 too.")
    noise: float = Field(
        0.0, ge=0, le=2, description="Train on noisy copies x + σ|x|ε, with this σ, such as 0.1."
    )
    augment: bool = Field(
        False, description="Train again, with the kinds of change that the first model missed."
    )

    @field_validator("model")
    @classmethod
    def _known_network(cls, name: str) -> str:
        if name.lower() == "online":
            raise ValueError("online learns from the stream, and needs no training")
        if name.lower() not in NETWORKS:
            raise ValueError(f"expected one of {', '.join(NETWORKS)}")
        return name.lower()

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", device.lower()):
            raise ValueError("expected cpu, cuda or cuda:N")
        return device.lower()

    @model_validator(mode="after")
    def _topic_is_complete(self) -> Self:
        if not self.files and bool(self.kafka) != bool(self.topic):
            raise ValueError("to train on a topic, give both --kafka and --topic")
        return self
