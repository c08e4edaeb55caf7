"""`evaluate --report`: models side by side, as in Fig. 2 of the AIChronoLens poster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.traces import History
from gafcast.daemon.web.document import write_standalone
from gafcast.daemon.web.parts import json_part, timeline_part
from gafcast.daemon.web.timeline import Timeline, forecast_entries, sample_entries
from gafcast.models.arrays import Records

MOST_SERIES = 12  # charted for each model; the scores cover them all
MOST_FORECASTS = 5000  # charted for each series, the newest: 6 models then fill 12 MB


@dataclass(slots=True)
class Run:
    """One model's results. A baseline is a run with scores and nothing added.

    `scores` is its row of the table: a column's heading to its value. Every run has the same
    headings, and None or NaN where it has no value.
    """

    window: int = 0
    scores: Mapping[str, float | None] = field(default_factory=dict)
    series: int = 0  # how many were added
    timelines: dict[SeriesKey, tuple[int, Timeline]] = field(default_factory=dict)  # and its start

    def add(self, history: History, records: Records) -> None:
        """A whole series, and the engine's FORECAST records for its scored span, in time order.

        Call it for every series: it keeps only what the report has room for.
        """
        self.series += 1
        if len(self.timelines) >= MOST_SERIES or not len(records):
            return
        forecasts = forecast_entries(records[-MOST_FORECASTS:])
        first, last = (forecasts["time"][[0, -1]] - history.start) // history.step
        slots = np.flatnonzero(np.isfinite(history.values[: last + 2]))
        # Back to the sample that the first window begins with, or repeats.
        slots = slots[max(np.searchsorted(slots, first - self.window + 1, "right") - 1, 0) :]
        entries = sample_entries(history.start + slots * history.step, history.values[slots])
        entries[np.searchsorted(entries["time"], forecasts["time"])] = forecasts
        timeline = Timeline.of([entries], history.step, self.window)
        self.timelines[history.key] = int(forecasts["time"][0]) + history.step, timeline


def write_comparison(path: Path, runs: Mapping[str, Run], note: str = "") -> None:
    """Write one self-contained HTML file. `runs` is by name; `note` goes under the scores.

    runs = {"online": Run(window=300), "last value": Run()}
    runs["online"].add(history, records)                    # for each series
    runs["online"].scores = {"MAE": 0.91, "Strength": 0.12}
    runs["last value"].scores = {"MAE": 1.0, "Strength": None}
    write_comparison(Path("models.html"), runs)
    """
    keys = list(dict.fromkeys(key for run in runs.values() for key in run.timelines))
    parts, models = {}, []
    for model, (name, run) in enumerate(runs.items()):
        starts = {keys.index(key): start for key, (start, _) in run.timelines.items()}
        for place, (_, timeline) in zip(starts, run.timelines.values(), strict=True):
            parts[f"timeline-{model}-{place}"] = timeline_part(timeline)
        models.append({"name": name, "scores": list(run.scores.items()), "starts": starts})
    index = {
        "models": models,
        "keys": keys,
        "series": max((run.series for run in runs.values()), default=0),
        "most_forecasts": MOST_FORECASTS,
        "note": note,
    }
    write_standalone(path, "gafcast models", "comparison.js", parts | {"index": json_part(index)})
