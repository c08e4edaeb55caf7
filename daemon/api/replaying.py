"""`replay` for Python programs: the results as data frames."""

from typing import Any, NamedTuple

import polars as pl

from gafcast.daemon.api.results import Collected, Frame, Library, check_library, in_library
from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.playback.actuals import ActualsJoiner, as_text
from gafcast.daemon.playback.player import Player
from gafcast.daemon.settings.replay import PlaybackSettings


class _Unpacked(NamedTuple):
    forecasts: Frame
    events: Frame
    summary: dict[str, Any]


class Replay(_Unpacked):
    """Unpacks into forecasts, events and summary."""

    problems: Frame


def replay(source: Any, *, frames: Library = "polars", **options: Any) -> Replay:
    """Run the engine over paths, or over polars or pandas data. `frames` is the results' library.

    The options are those of `gafcast replay`, as keywords: `value_field="down"`, `step="3m"`,
    `model="lstm.safetensors"`. `--from` is `since`. Wrong input raises `gafcast.InputError`.
    """
    check_library(frames)
    settings = PlaybackSettings.of(**options)
    engine, collected = start_engine(settings, settings.timezone), Collected()
    trace = read_trace(source, settings)
    with ActualsJoiner(pl.concat) as actuals:
        player = Player(trace, engine, [actuals, collected])
        player.play()
    tables = as_text(actuals.consumed.result()), *collected.take()
    forecasts, events, problems = (in_library(table, frames) for table in tables)
    result = Replay(forecasts, events, player.summary())
    result.problems = problems
    return result
