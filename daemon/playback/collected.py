"""`replay` for Python programs: the results as data frames."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

import msgspec
import polars as pl

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.playback.hindsight import Hindsight, as_text
from gafcast.daemon.playback.player import Player
from gafcast.daemon.settings.replay import PlaybackSettings

_TIME = pl.Datetime("ms", "UTC")
_EVENT_TYPES = {"time": _TIME, "since": _TIME} | dict.fromkeys(
    ("size", "expected", "observed"), pl.Float64()
)


class Replay(NamedTuple):
    forecasts: pl.DataFrame
    events: pl.DataFrame
    summary: dict[str, Any]


class _EventList(Observer):
    def __init__(self) -> None:
        self.events: list[Event] = []

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self.events += output.events

    def frame(self) -> pl.DataFrame:
        """`details` differ from event to event, so they become columns of their own."""
        names = [name for name in Event.__struct_fields__ if name not in ("details", "labels")]
        schema = {name: _EVENT_TYPES.get(name, pl.String()) for name in names}
        fixed = pl.DataFrame([msgspec.structs.asdict(event) for event in self.events], schema)
        if any(labels := [event.labels for event in self.events]):
            fixed = fixed.with_columns(
                labels=pl.DataFrame(labels, infer_schema_length=None).to_struct()
            )
        details = [event.details for event in self.events]
        return (
            fixed.hstack(pl.DataFrame(details, infer_schema_length=None)) if any(details) else fixed
        )


def replay(
    source: str | PathLike[str] | Sequence[str | PathLike[str]] | Any, **options: Any
) -> Replay:
    """Run the engine over a path, several paths, or a polars or pandas data frame.

    The options are those of `gafcast replay`, as keywords: `value_field="down"`, `step="3m"`,
    `model="lstm.safetensors"`. `--from` is `since`. Wrong input raises `gafcast.InputError`.
    """
    settings = PlaybackSettings.of(**options)
    engine = start_engine(settings, settings.timezone)
    trace = read_trace([source] if isinstance(source, str | PathLike) else source, settings)
    events = _EventList()
    with Hindsight(pl.concat) as hindsight:
        player = Player(trace, engine, [hindsight, events])
        player.play()
    return Replay(as_text(hindsight.consumed.result()), events.frame(), player.summary())
