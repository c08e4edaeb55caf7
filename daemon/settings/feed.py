"""Options of `gafcast feed`."""

from pydantic import Field

from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.settings.traces import TraceSettings


class FeedSettings(TraceSettings, BrokerSettings):
    speed: float | None = Field(None, gt=0, description="Play at this multiple of real time.")
    partitions: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Partitions of the topic, if it has to be created. By default the broker's.",
    )
