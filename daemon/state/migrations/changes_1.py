"""From format 1: two daily profiles become the seasonal model, and the traffic's detector moves on.

The profiles were in UTC. The calendar keeps a series' clock running when it is given a zone.
"""

import numpy as np

from gafcast.analyzer.detect.changes import episodes, levels
from gafcast.analyzer.detect.changes.episode import Grade
from gafcast.analyzer.detect.changes.limits import MOST_PEAKS, ONE_PEAK
from gafcast.daemon.state.migrations.detect_1 import incidents
from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.models.runtime.arrays import Floats, Ints, Records
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE, WEEK
from gafcast.models.seasonality import model, profile

SPREAD = 1.5  # of samples about the profile, in the detector's noises; it soon learns its own
EVIDENCE = 100  # samples that this guess counts for
CHUNK = 1000  # series at a time, each of which takes a week of levels


def migrate(saved: SavedState) -> None:
    old, steps = saved.arrays.pop("changes.levels"), saved.arrays["grid.series"]["step"]
    times, views = saved.arrays["grid.series"]["newest"], saved.arrays["guard.views"]
    fine, evidence = saved.take("online.series", "day"), saved.take("online.series", "day_evidence")
    seasons, changes = np.zeros(len(old), model.SERIES), np.zeros(len(old), episodes.SERIES)
    for step in np.unique(steps[steps > 0]).tolist():
        alike = np.flatnonzero(steps == step)
        for some in np.split(alike, range(CHUNK, len(alike), CHUNK)):
            compressed = views["typical"][some, None] + np.where(
                evidence[some] > 1, fine[some], np.nan
            )
            values = views["scale"][some, None] * np.sinh(compressed)
            seasons[some] = _season(old[some], values, step, times[some])
        changes["levels"]["coarseness"][alike] = levels.coarseness(step)
    _levels(changes, old, seasons)
    _episodes(changes, saved.arrays.pop("changes.episodes"), seasons, times)
    saved.arrays |= {"seasonality.series": seasons, "changes.series": changes}
    saved.put("calendar.series", time=times)

    saved.move("changes.zeros", "zeros.series")
    saved.rename("zeros.series", diary="run_history")
    saved.take("zeros.series", "is_bad")  # a setting
    previous = saved.arrays["zeros.series"]["previous"]
    saved.put("zeros.series", fractional=previous % 1 != 0, varied=old["scatter"] > 2e-3 * 1.1)


def _at(knots: Floats, places: Floats) -> Floats:
    """Between each row's knots, around the cycle. The nearer alone, if the other is NaN."""
    first, count = np.floor(places).astype(np.int64), knots.shape[1]
    left, right, towards = knots[:, first % count], knots[:, (first + 1) % count], places - first
    between = left + towards * (right - left)
    return np.where(np.isnan(between), np.where(towards < 0.5, left, right), between)


def _season(old: Records, fine_values: Floats, step: int, times: Ints) -> Records:
    """The detector's profile was coarse, but held no sleep. The forecaster's adds the detail."""
    bins, period = profile.bins_for(step), DAY if 4 * step < DAY else WEEK
    old_bins = 16 if step * 28 < period else max(round(period / step), 1)
    middles = (np.arange(7 * bins) + 0.5) * (DAY / bins)
    unseen = (old["cycles"] == 0) | (old_bins < 4)

    def by_cell(knots: Floats) -> Floats:
        return _at(np.where(unseen, np.nan, knots)[:, :old_bins], middles * old_bins / period - 0.5)

    week, asleep = by_cell(old["profile"] + old["anchor"][:, None]), np.zeros((), np.bool_)
    if step < HOUR:
        units = np.where(old["unit"] > 0, old["unit"], 1)[:, None]
        fine = np.arcsinh(_at(fine_values, (middles - step / 2) / (15 * MINUTE)) / units)
        asleep = (np.abs(fine) < 0.5) & ~(week < 2)
        week = np.where(np.abs(fine - week) < 1, fine, week)
    days = week.reshape(-1, 7, bins)
    seen = np.isfinite(days).sum(1)
    day = np.nansum(days, 1) / np.maximum(seen, 1)

    new = np.zeros(len(old), model.SERIES)
    for name in ("unit", "typical", "crossings", "sign", "count"):
        new[name] = old[name]
    new["step"], new["offset"] = step, old["offset"] - old["anchor"]
    now = week[np.arange(len(old)), (times + step // 2) * bins // DAY % (7 * bins)]
    new["shape"] = np.nan_to_num(now)
    kept = new["profile"]
    kept["bins"], kept["day"][:, :bins] = bins, day
    kept["visits"][:, :bins] = np.where(seen, np.maximum(old["cycles"].max(1), 1)[:, None], 0)
    if period == WEEK:
        codes = np.vectorize(profile.coded)(np.nan_to_num(days - day[:, None]))
        coded = np.where(np.isnan(days), 0, codes)
        kept["week"][:, : 7 * bins] = coded.reshape(len(old), -1)
    bits = np.packbits(np.broadcast_to(asleep, week.shape), 1, bitorder="little")
    kept["asleep"][:, : bits.shape[1]] = bits
    kept["lowest"] = np.where(seen, day, np.inf).min(1)
    kept["highest"] = np.where(seen, day, -np.inf).max(1)
    kept["learned"] = np.count_nonzero(seen, axis=1) * 2
    kept["spread"] = SPREAD * old["noise"]
    noises = np.where(unseen, old["noise"][:, None], old["profile_noise"])[:, :old_bins]
    hours = (np.arange(profile.HOURS) + 0.5) * HOUR * old_bins / period - 0.5
    kept["hourly_spreads"] = SPREAD * _at(noises, hours)
    return new


def _levels(changes: Records, old: Records, seasons: Records) -> None:
    new = changes["levels"]
    for name in set(levels.LEVELS.names or ()) & set(old.dtype.names or ()):
        new[name] = old[name]
    new["offset"], new["shape"], new["plain"] = seasons["offset"], seasons["shape"], old["fast"]
    new["ramp"], spread = 0, np.maximum(seasons["profile"]["spread"], 1e-9)
    new["hourly_noises"] = np.maximum(
        seasons["profile"]["hourly_spreads"] / spread[:, None] - 1, -0.9
    )
    usual = changes["usual"]
    usual["baseline"]["unit"], usual["spread"] = old["unit"], spread
    usual["samples"] = np.where(old["cycles"].all(1) | (old["cycles"].max(1) > 1), EVIDENCE, 0)


def _episodes(changes: Records, old: Records, seasons: Records, times: Ints) -> None:
    limits, routines, episode = changes["limits"], changes["routines"], changes["episode"]
    for name in ("exposure", "floor", "peak", "peak_age", "countdown"):
        limits[name] = old[name]
    limits["scores"] = old["limits"]
    limits["peaks"] = np.minimum(old["peaks"] * ONE_PEAK, MOST_PEAKS)
    routines["minutes"], routines["sizes"] = old["earlier_times"] // MINUTE, old["earlier_sizes"]
    routines["days"] = old["earlier_times"] > 0
    changes["usual"]["steady"], changes["usual"]["nonzero"] = old["steady"], old["values"]

    units = np.where(seasons["unit"] > 0, seasons["unit"], 1)
    reference = np.arcsinh(old["reference"] / units)
    episode["incident"] = incidents(old["kind"], old["since"], old["samples"], old["back"])
    episode["reference"]["unit"] = seasons["unit"]
    episode["reference"]["offset"] = reference - seasons["shape"]
    episode["held"] = times - np.maximum(old["held_since"], old["since"])
    episode["fault"], episode["noise"] = old["kind"], changes["levels"]["noise"]
    episode["size"], episode["tolerance"] = old["size"], old["tolerance"]
    episode["gap"] = episode["reported_gap"] = old["departure"]
    told = np.where(old["critical"], Grade.CRITICAL, Grade.WARNING)
    episode["severity"] = np.where(old["told"], told, Grade.HARMLESS)
    episode["unseasoned"] = changes["usual"]["samples"] == 0
