"""A series' past: the little that is kept of each sample, and the columns that are drawn from it.

The heat map is not kept. The samples and each forecast's two loadings determine it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gafcast.analyzer.explain.correlation import redraw
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.engine.view import EngineView
from gafcast.models.runtime.arrays import Floats, Ints, Records, fields
from gafcast.models.runtime.compiled import compiled

# An accepted sample, and the forecast that followed it: NaN if none did, as for a late one.
ENTRY = fields(
    time="i8",
    observed="f8",
    forecast="f4",  # these four less `observed`, so that a large offset costs them no digits
    lower="f4",
    upper="f4",
    usual="f4",  # for the sample itself
    cos_loading="f4",
    sin_loading="f4",
    series="i4",
)
OFFSETS = ("forecast", "lower", "upper", "usual")
LOADINGS = ("cos_loading", "sin_loading")


class Timeline:
    """`entries` are in time order. `late` has each one's time, value, and the newest time then."""

    def __init__(
        self, step: int, window: int, entries: Records, late: list[tuple[int, float, int]]
    ) -> None:
        self.step, self.window, self.entries, self.late = step, window, entries, late

    @classmethod
    def of(cls, stretches: list[Records], step: int, window: int) -> "Timeline":
        """From unbroken stretches of one series' entries, each in arrival order."""
        parts, late = [], list[tuple[int, float, int]]()
        for entries in stretches:
            times = entries["time"]
            newest = np.maximum.accumulate(times)
            is_late = np.isnan(entries["forecast"]) & (times < newest)
            slots = newest + (times - newest + step // 2) // step * step
            columns = slots[is_late], entries["observed"][is_late], newest[is_late]
            late += zip(*(column.tolist() for column in columns), strict=True)
            kept = _in_order(entries.compress(~is_late), step)  # a mask is slower on records
            if len(kept):  # a window that begins before the stretch cannot be redrawn
                unknown = kept["time"] < kept["time"][0] + (window - 1) * step
                for name in LOADINGS:
                    kept[name][unknown] = np.nan
            parts.append(kept)
        return cls(step, window, joined(parts), late)

    def columns(self) -> dict[str, Any]:
        """As the API gives it. A row's forecast is for one step after its time."""
        entries, observed = self.entries, self.entries["observed"]
        return {
            "step": self.step,
            "window": self.window,
            "time": entries["time"].tolist(),
            "observed": observed.tolist(),
            **{name: (observed + entries[name]).tolist() for name in OFFSETS},
            **{name: entries[name].astype(np.float64).round(6).tolist() for name in LOADINGS},
            "late": self.late,
        }

    def correlation(self, rows: Ints) -> Floats:
        """R for these entries, [rows, window], oldest sample first. NaN where it is undefined."""
        entries, times = self.entries[rows], self.entries["time"]
        slots = entries["time"][:, None] - self.step * np.arange(self.window)[::-1]
        # A gap repeats the value before it.
        before = np.maximum(np.searchsorted(times, slots, "right") - 1, 0)
        windows, measured_at = self.entries["observed"][before], times[before]
        for time, value, after in sorted(self.late):
            fills = (measured_at < time) & (time <= slots) & (entries["time"] > after)[:, None]
            windows[fills] = value
        return redraw(windows, entries["cos_loading"], entries["sin_loading"])


def joined(parts: Iterable[Records]) -> Records:
    """As bytes, since numpy copies records field by field, several times slower."""
    return np.frombuffer(bytearray().join(part.data for part in parts), ENTRY)


def entries_of(samples: Samples, output: Output) -> Records:
    """One for each forecast of a batch, and then one for each late sample."""
    return _with_late(forecast_entries(output.forecasts.records), samples, output)


def shadow_entries_of(samples: Samples, output: Output) -> Records:
    """The same with the shadow's forecasts, which have no interval."""
    entries, made = forecast_entries(output.forecasts.records), output.forecasts.shadowed[:, 0]
    entries["forecast"] = made["forecast"] - entries["observed"]
    entries["lower"] = entries["upper"] = np.nan
    for name in LOADINGS:
        entries[name] = made["reading"][name]
    return _with_late(entries, samples, output)


def _with_late(entries: Records, samples: Samples, output: Output) -> Records:
    late = samples.take(output.late)
    if not len(late.series):
        return entries
    return joined([entries, sample_entries(late.time, late.value, late.series)])


def forecast_entries(records: Records) -> Records:
    """One for each of these FORECAST records."""
    entries = np.empty(len(records), ENTRY)
    _gather(records, entries)
    return entries


def sample_entries(times: Ints, values: Floats, series: Ints | int = 0) -> Records:
    """For samples whose forecasts are not known."""
    entries = np.zeros(len(times), ENTRY)
    entries["series"], entries["time"], entries["observed"] = series, times, values
    for name in (*OFFSETS, *LOADINGS):
        entries[name] = np.nan
    return entries


def window_entries(view: EngineView, series: Ints) -> Records:
    """What the engine itself remembers: each window's samples, and its newest forecast."""
    samples = view.samples(series)
    entries = sample_entries(samples.time, samples.value, samples.series)
    newest = np.flatnonzero(np.diff(samples.series, append=-1))
    for name in OFFSETS:
        entries[name][newest] = view.latest[name][samples.series[newest]] - samples.value[newest]
    return entries


def shadow_window_entries(view: EngineView, series: Ints) -> Records:
    entries = window_entries(view, series)
    entries["forecast"] = entries["lower"] = entries["upper"] = np.nan
    return entries


def _in_order(entries: Records, step: int) -> Records:
    """A series may go back behind samples that came early, or from a wrong clock.

    Such a sample is kept once the series has passed its slot, unless another has taken that.
    """
    times = entries["time"]
    taken_back = np.zeros(len(times), np.bool_)
    taken_back[:-1] = times[:-1] >= np.minimum.accumulate(times[::-1])[::-1][1:]
    if not taken_back.any():
        return entries
    for name in LOADINGS:
        entries[name][taken_back] = np.nan  # they were of a window that no longer stands
    passed = (times < times[-1]) & ((times[-1] - times) % step == 0)
    latest_first = entries.compress(~taken_back | passed)[::-1]
    return latest_first.take(np.unique(latest_first["time"], return_index=True)[1])


@compiled
def _gather(records: Records, entries: Records) -> None:
    for i in range(len(records)):
        record, entry = records[i], entries[i]
        entry.series, entry.time = record.series, record.time - record.step
        entry.observed = value = record.observed
        entry.forecast = record.forecast - value
        entry.lower, entry.upper = record.lower - value, record.upper - value
        entry.usual = record.usual - value
        entry.cos_loading = record.reading.cos_loading
        entry.sin_loading = record.reading.sin_loading
