"""Options of `gafcast run`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gafcast.daemon.settings.base import Duration, Repeats
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.settings.serving import ServingSettings
from gafcast.daemon.settings.traces import TraceSettings


class StreamSettings(ServingSettings, TraceSettings, EngineSettings, BrokerSettings):
    """All but the state folder, which `check` can do without."""

    files_follow = "history"

    step: Duration = Field(
        timedelta(minutes=3),
        ge=timedelta(seconds=1),
        le=timedelta(days=31),
        description="Time between samples.",
    )
    group: str | None = Field(
        None,
        min_length=1,
        max_length=255,
        description="The consumer group, whose daemons share the topic. By default gafcast.TOPIC.",
    )
    history: Annotated[tuple[Path, ...], Repeats] = Field(
        (), description="Recorded traces that warm up the series of the same names."
    )
    rekey: bool = Field(
        False,
        description="Key the samples by station, by copying them to the topic TOPIC.samples.",
    )
    publish: Literal["series", "stations", "none"] = Field(
        "series",
        description="Forecasts go out as a message each, as an array for each station and time, "
        "or not at all. Events always do.",
    )
    workers: int = Field(
        1, ge=1, le=256, description="Daemons to run on this host, on consecutive ports."
    )
    backlog: Duration = Field(
        timedelta(hours=1),
        description="A first start learns from the whole topic, and publishes this much of it.",
    )
    snapshot_every: Duration = Field(
        timedelta(minutes=15), ge=timedelta(seconds=1), description="Time between snapshots."
    )
    evict_after: Duration = Field(
        timedelta(days=7), description="Drop a series that has been silent for this long."
    )
    log_format: Literal["text", "json"] = Field(
        "text", description="Log lines as text, or as JSON."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least that is logged."
    )

    @model_validator(mode="after")
    def _a_port_for_each_worker(self) -> Self:
        port = self.address[1]
        if self.workers > 1 and not 0 < port <= 2**16 - self.workers:
            raise ValueError(f"--listen must leave {self.workers} ports in a row for --workers")
        return self

    @property
    def group_name(self) -> str:
        return self.group or f"gafcast.{self.topic}"

    @property
    def keyed_topic(self) -> str:
        """The one whose partitions the daemons share."""
        return f"{self.topic}.samples" if self.rekey else self.topic

    @property
    def history_files(self) -> tuple[Path, ...]:
        """In `--history a.csv b.csv` the second file arrives as an argument."""
        return self.history + self.files if self.history else ()


class RunSettings(StreamSettings):
    state: Path = Field(description="The folder for snapshots. A group's daemons can share one.")
