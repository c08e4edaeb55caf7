"""`evaluate --report`: models side by side, as in Fig. 2 of the AIChronoLens poster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.web.encoding import json_part, timeline_part
from gafcast.daemon.web.html import write_standalone
from gafcast.daemon.web.timeline import Timeline, forecast_entries, sample_entries
from gafcast.models.runtime.arrays import Records

MOST_SERIES = 12  # charted; the scores cover them all
MOST_FORECASTS = 5000  # charted for each series, the newest: 6 models then fill 12 MB


class Comparison:
    """Is shown every model's forecasts of every series, and keeps what the page has room for."""

    def __init__(self) -> None:
        self._seen: set[SeriesKey] = set()
        self._charts: dict[SeriesKey, list[dict[str, Any]]] = {}
        self._parts: dict[str, bytes] = {}

    def add(self, model: str, window: int, history: History, records: Records) -> None:
        """`records` are the engine's FORECAST records for the scored points, in time order."""
        self._seen.add(history.key)
        if history.key not in self._charts and len(self._charts) >= MOST_SERIES:
            return
        shown, part = records[-MOST_FORECASTS:], f"timeline-{len(self._parts)}"
        self._parts[part] = timeline_part(_timeline(history, shown, window))
        chart = {"model": model, "part": part, "first": shown["time"][0]}
        self._charts.setdefault(history.key, []).append(chart | {"cut": len(shown) < len(records)})

    def write(
        self, path: Path, scores: Sequence[Sequence[str]], verdict: str | None, notes: Sequence[str]
    ) -> None:
        """`scores` is a table, headings first. The `verdict` goes over it and `notes` under."""
        index = {
            "scores": scores,
            "verdict": verdict,
            "notes": notes,
            "series": len(self._seen),
            "charted": [(*key, charts) for key, charts in self._charts.items()],
            "most_forecasts": MOST_FORECASTS,
        }
        parts = self._parts | {"index": json_part(index)}
        write_standalone(path, "gafcast models", "main-comparison.js", parts)


def _timeline(history: History, records: Records, window: int) -> Timeline:
    """The forecasts, among all the samples that their windows hold."""
    forecasts = forecast_entries(records)
    first, last = (forecasts["time"][[0, -1]] - history.start) // history.step
    slots = np.flatnonzero(np.isfinite(history.values[: last + 2]))
    # Back to the sample that the first window begins with, or repeats.
    slots = slots[max(np.searchsorted(slots, first - window + 1, "right") - 1, 0) :]
    entries = sample_entries(history.start + slots * history.step, history.values[slots])
    entries[np.searchsorted(entries["time"], forecasts["time"])] = forecasts
    return Timeline.of([entries], history.step, window)
