"""Writes a snapshot that later releases must open: `python -m tests.daemon.state.golden`.

Run it once for each format version, and never again once that version is released. The series
have run for two weeks, so that every stage has learned something, and several are in trouble.
"""

import json
from pathlib import Path

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state import Source
from gafcast.daemon.state.snapshot import FORMAT_VERSION, write_snapshot
from gafcast.daemon.stream.progress import Origin, Progress
from gafcast.daemon.stream.snapshots import snapshot_of
from tests.streams import DAY_STEPS, START, STEP, traffic

SETTINGS = StreamSettings.of(kafka="127.0.0.1:9092", topic="samples", window=64, explain_every=3)
SOURCE = Source("cluster", "samples", "topic-id", "gafcast.samples", 64, "3m")
STATIONS = "steady", "failed", "dropped", "silent", "fails later", "stops later", "drifts later"
SAVED, LATER = 14 * DAY_STEPS + 1, 200  # slots before the snapshot, and after it


def play(engine, first, values):
    """`values` is [slots, stations], with NaN where nothing is sent."""
    slots, stations = np.nonzero(~np.isnan(values))
    series = engine.admit([(name, "value") for name in STATIONS])[stations]
    return engine.step(Samples(series, START + (first + slots) * STEP, values[slots, stations]))


def planted():
    values = {name: traffic(SAVED + LATER, seed).round(1) for seed, name in enumerate(STATIONS)}
    values["failed"][SAVED - 10 : SAVED + 10] = 0
    values["dropped"][SAVED - 4 : SAVED + 12] *= 0.25
    values["silent"][SAVED - 30 : SAVED + 10] = np.nan
    values["fails later"][SAVED + 3 : SAVED + 15] *= 0.25
    values["stops later"][SAVED:] = np.nan
    values["drifts later"][SAVED - 60 :] = np.repeat(values["drifts later"][SAVED - 60 :: 10], 10)
    return np.column_stack(list(values.values()))


def write(folder):
    engine, values = Engine(SETTINGS), planted()
    latest = {event.id: event for event in play(engine, 0, values[:SAVED]).events}
    still_open = [event for event in latest.values() if event.state != "close"]
    held = {event.id: [event] for event in still_open}
    progress = Progress(Origin(START, 1), 47_000, 47_001, True, 1, None, held=held)
    folder.mkdir(exist_ok=True)
    with (folder / "mature.snapshot").open("wb") as file:
        write_snapshot(file, snapshot_of(0, engine, progress, SOURCE, SETTINGS))
    records = play(engine, SAVED, values[SAVED:]).forecasts.records
    sequel = {
        "values": np.where(np.isnan(values), None, values.round(1))[SAVED:].tolist(),
        "open": {f"{event.station} {event.kind}": event.id for event in still_open},
        **{name: records[name][:120].round(1).tolist() for name in ("forecast", "lower", "upper")},
    }
    (folder / "mature.json").write_text(json.dumps(sequel))


if __name__ == "__main__":
    write(Path(__file__).with_name(f"format_{FORMAT_VERSION}"))
