"""The stages that find outages, drops and surges, without the rest of the engine."""

from datetime import UTC

import numpy as np

from gafcast.analyzer.detect.changes import LevelChanges
from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.rules import volume_rules
from gafcast.analyzer.detect.changes.zeros import Zeros, is_dark
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE
from gafcast.models.runtime.stage import ROW
from gafcast.models.seasonality.calendar import Calendar
from gafcast.models.seasonality.model import Seasonality

START = 20_514 * DAY  # Monday 2 March 2026, 00:00 UTC
STEP = 3 * MINUTE
PER_HOUR, PER_DAY = HOUR // STEP, DAY // STEP


class Detector:
    def __init__(self, series=1, bad="both", warnings_per_week=3, zone=UTC, holidays=(), **rule):
        calendar = Calendar(holidays)
        self.stages = (
            calendar,
            Zeros(calendar.holidays),
            Seasonality(calendar.holidays),
            LevelChanges(warnings_per_week),
        )
        for stage in self.stages:
            stage.grow(series)
        calendar.configure(np.arange(series), [zone] * series)
        self.rule = {"low_is_bad": bad != "high", "high_is_bad": bad != "low"} | rule

    def update(self, rows, muted=None, leads=()):
        """Keeps what the earlier stages found, as `dark` and `seasons`."""
        calendar, zeros, seasonality, changes = self.stages
        local, rules = calendar.update(rows), volume_rules(len(rows))
        for name, value in self.rule.items():
            rules[name] = value
        muted = np.zeros(len(rows), np.bool_) if muted is None else muted
        meanings, uses = zeros.update(rows, local, rules, muted)
        self.seasons = seasonality.update(rows, local, uses, np.array(leads, np.int64))
        self.dark = is_dark(meanings)
        return changes.update(Context(rows, local, rules, meanings, self.seasons.rows))


def rows_of(values, step=STEP, series=0):
    """NaN is a gap."""
    slots = np.flatnonzero(~np.isnan(values))
    rows = np.zeros(len(slots), ROW)
    rows["time"], rows["step"], rows["value"] = START + step * slots, step, values[slots]
    rows["series"], rows["filled"] = series, slots + 1
    rows["advance"] = np.diff(slots, prepend=slots[:1])
    return rows


def notices(values, step=STEP, **settings):
    return Detector(**settings).update(rows_of(np.asarray(values, float), step)).notices


def story(values, **settings):
    return [(n.kind, n.reason or n.state, n.severity) for n in notices(values, **settings)]


def traffic(days, noise=0.04, step=STEP, seed=0):
    """Five times as much at 16:00 as at 04:00."""
    hours = np.arange(int(days * DAY / step)) * step / HOUR
    wobble = np.random.default_rng(seed).normal(0, noise, len(hours))
    return 1000 * np.exp(-0.8 * np.cos((hours - 4) * np.pi / 12) + wobble)


def at(day, hour, step=STEP):
    return int((day * DAY + hour * HOUR) // step)
