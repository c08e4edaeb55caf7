"""Writes a snapshot that later releases must open: `python -m tests.daemon.state.golden`.

Run it once for each format version, and never again once that version is released.
"""

import json
from pathlib import Path

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state import Source
from gafcast.daemon.state.snapshot import FORMAT_VERSION, write_snapshot
from gafcast.daemon.stream.checkpoint import snapshot_of
from gafcast.daemon.stream.progress import Growth, Origin, Progress
from tests.streams import START, STEP, traffic

SETTINGS = StreamSettings.of(kafka="127.0.0.1:9092", topic="samples", window=32)
SOURCE = Source("cluster", "samples", "topic-id", "gafcast.samples", 32, "3m")
KEYS = [("steady", "value"), ("failed", "value")]
SAVED = 600  # slots before the snapshot; the second series is then in an outage


def play(engine, first, values):
    """`values` is [slots, series]."""
    series = np.tile(engine.admit(KEYS), len(values))
    times = np.repeat(START + (first + np.arange(len(values))) * STEP, len(KEYS))
    return engine.step(Samples(series, times, np.ravel(values)))


def write(folder):
    values = np.column_stack([traffic(SAVED + 20, seed) for seed in range(len(KEYS))])
    values[SAVED - 10 : SAVED, 1] = 0
    engine = Engine(SETTINGS)
    play(engine, 0, values[:SAVED])
    (outage,) = (event for event in engine.incidents.active() if event.kind == "outage")
    offset = SAVED * len(KEYS)
    held, growth = {outage.id: [outage]}, Growth(START + STEP, START)
    progress = Progress(Origin(START, 1), offset, offset + 1, True, 2, 5, 7, held, growth, [9], 1)
    folder.mkdir(exist_ok=True)
    with (folder / "0.snapshot").open("wb") as file:
        write_snapshot(file, snapshot_of(0, engine, progress, SOURCE, SETTINGS))
    forecasts = play(engine, SAVED, values[SAVED:]).forecasts.records["forecast"]
    sequel = {"values": values[SAVED:].tolist(), "forecasts": forecasts.tolist(), "id": outage.id}
    (folder / "sequel.json").write_text(json.dumps(sequel))


if __name__ == "__main__":
    write(Path(__file__).with_name(f"format_{FORMAT_VERSION}"))
