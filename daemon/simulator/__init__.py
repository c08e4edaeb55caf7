"""A simulated fleet of stations, for the demo, benchmarks and tests.

Traffic is built in logarithms, as the sum of a daily and a weekly cycle, a slow wander, a faster
one, heavy-tailed noise and bursts. Their sizes span those of real LTE stations.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.analyzer.detect.notices import Kind
from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

START = 1_772_409_600_000  # Monday 2 March 2026, 00:00 UTC
STEP = 3 * MINUTE
SLEEPER_EVERY = 12  # one station in this many is switched off at night
OFFICE_EVERY = 10  # and one in this many serves offices: busy in working hours only


class _Kpi(NamedTuple):
    level: float  # at an average station's busy hour
    swing: float  # how strongly it follows the station's load
    noise: float  # its own, as a multiple of the station's


KPIS = {
    "downlink": _Kpi(1.5e8, 1.0, 0.7),
    "users": _Kpi(7000, 0.8, 0.3),
    "uplink": _Kpi(8e6, 1.1, 1.6),
}
# Made from one of those: the percentage of users' calls that succeed and that drop, and a counter.
DERIVED_KPIS = {"setup_success": "users", "drop_rate": "users", "downlink_total": "downlink"}
DEFAULT_KPIS = ("downlink", "users")


class Planted(NamedTuple):
    """An incident in the simulation. It touches every KPI of its station."""

    kind: Kind
    station: str
    start: int  # milliseconds since the epoch
    until: int


# The kind, when it begins as a share of the run, its hour of the day, and how long it lasts.
_SCRIPT: tuple[tuple[Kind, float, float, int], ...] = (
    ("outage", 0.55, 11.5, 2 * HOUR),
    ("drop", 0.65, 15, 90 * MINUTE),
    ("surge", 0.75, 19, 75 * MINUTE),
    ("silent", 0.85, 9, 3 * HOUR),
    ("drift", 0.75, 6, 365 * DAY),
    ("shift", 0.9, 13, HOUR),
    ("outage", 1.0, 22.5, DAY),  # still open at the end of a run of whole days
)


def station_name(index: int) -> str:
    return f"SIM-{index + 1:04d}"


def planted(stations: int, days: float, start: int = START, first: int = 0) -> list[Planted]:
    """The incidents that `simulate` plants. Drift can be seen only in runs of 12 days or more."""
    end = start + int(days * DAY)
    incidents = []
    for index, (kind, share, hour, length) in enumerate(_SCRIPT):
        day = min(int(share * days), int(days) - 1)  # a run under a day has no hours to choose
        after = day * DAY + hour * HOUR if days >= 1 else 0.9 * share * days * DAY
        begins = start + int(after) // STEP * STEP
        station = station_name(first + index % stations)
        incidents.append(Planted(kind, station, begins, min(begins + length, end)))
    return sorted(incidents, key=lambda incident: incident.start)


def simulate(
    stations: int,
    days: float,
    seed: int,
    incidents: bool = True,
    start: int = START,
    *,
    kpis: Sequence[str] = DEFAULT_KPIS,
    step: int = STEP,
    first: int = 0,
) -> pl.DataFrame:
    """Columns time, station, kpi and value, sorted by time.

    A station's traffic depends on the seed and its number alone. So a large fleet can be made in
    pieces, each beginning at the number `first`.
    """
    if unknown := [kpi for kpi in kpis if kpi not in KPIS | DERIVED_KPIS]:
        known = ", ".join(KPIS | DERIVED_KPIS)
        raise InputError(f"The simulator has no KPI {unknown[0]!r}. It has {known}.")
    times = start + step * np.arange(round(days * DAY / step))
    names = [station_name(first + index) for index in range(stations)]
    script = planted(stations, days, start, first) if incidents else []

    values = np.empty((stations, len(kpis), len(times)))
    for index, name in enumerate(names):
        own = [incident for incident in script if incident.station == name]
        values[index] = _station(first + index, seed, times, step, kpis, own)

    series = np.tile(np.arange(stations * len(kpis), dtype=np.uint32), len(times))
    time = pl.Series(np.repeat(times, stations * len(kpis))).cast(pl.Datetime("ms", "UTC"))
    return pl.DataFrame(
        {
            "time": time,
            "station": pl.Series(names).gather(series // len(kpis)),
            "kpi": pl.Series(list(kpis)).gather(series % len(kpis)),
            "value": values.transpose(2, 0, 1).ravel(),
        }
    ).filter(pl.col("value").is_not_nan())


def _station(
    number: int, seed: int, times: Ints, step: int, kpis: Sequence[str], script: list[Planted]
) -> Floats:
    """[KPI, time]. NaN where no sample is delivered."""
    random = np.random.default_rng((seed, number))
    size = random.normal(0, 0.6)
    cycle = _cycle(random, times)
    if number % OFFICE_EVERY == OFFICE_EVERY - 2:  # an even number, so never a sleeper
        cycle = _office_cycle(times)
    # Fewer users make for noisier nights.
    roughness = random.uniform(0.9, 1.6) * (1 - 0.25 * cycle)
    load = (
        0.15 * _wander(random.standard_normal(len(times)), 5 * HOUR / step)
        + 0.16 * roughness * _wander(_heavy(random, len(times)), 12 * MINUTE / step)
        + 0.06 * roughness * _heavy(random, len(times))
        + _bursts(random, len(times), step)
    )
    asleep_at, sleep = random.uniform(0.5, 1.5) * HOUR, random.uniform(3, 4.5) * HOUR

    values = np.empty((len(kpis), len(times)))
    for row, name in enumerate(DERIVED_KPIS.get(kpi, kpi) for kpi in kpis):
        kpi = KPIS[name]
        own = np.random.default_rng((seed, number, list(KPIS).index(name) + 1))
        noise = kpi.swing * load + 0.1 * kpi.noise * roughness * _heavy(own, len(times))
        values[row] = kpi.level * np.exp(size + kpi.swing * cycle + noise)
        for incident in script:
            during = (times >= incident.start) & (times < incident.until)
            values[row, during] *= _disturbance(incident.kind, own, noise[during])
    if number % SLEEPER_EVERY == SLEEPER_EVERY - 1:
        values[:, (times - asleep_at) % DAY < sleep] = 0
    values = np.round(values)
    for row, name in enumerate(kpis):
        if name in DERIVED_KPIS:
            own = np.random.default_rng(
                (seed, number, len(KPIS) + list(DERIVED_KPIS).index(name) + 1)
            )
            values[row] = _derived(name, own, values[row], times, step, script)
    return values


def _derived(
    name: str,
    random: np.random.Generator,
    source: Floats,
    times: Ints,
    step: int,
    script: list[Planted],
) -> Floats:
    amounts = np.nan_to_num(source)
    if name == "downlink_total":  # it starts again when the station reboots, every few weeks
        total = np.cumsum(amounts)
        reboots = random.random(len(times)) < step / (20 * DAY)
        counted = total - np.maximum.accumulate(np.where(reboots, total - amounts, 0))
        return np.where(np.isnan(source), np.nan, counted)
    failing = 0.004 * np.exp(0.3 * _wander(random.standard_normal(len(times)), HOUR / step))
    for incident in script:
        if incident.kind in ("outage", "drop"):
            failing[(times >= incident.start) & (times < incident.until)] = 0.4
    attempts = amounts.astype(np.int64)
    failed = 100 * random.binomial(attempts, failing) / np.maximum(attempts, 1)
    return np.where(
        np.isnan(source), np.nan, np.round(failed if name == "drop_rate" else 100 - failed, 3)
    )


def _office_cycle(times: Ints) -> Floats:
    """From 08:00 to 18:00, Monday to Friday, and a twelfth of that otherwise."""
    hours, working_day = times % DAY / HOUR, (times // DAY + 3) % 7 < 5
    cycle: Floats = 2.5 * (working_day / (1 + np.exp((np.abs(hours - 13) - 5) / 0.4)) - 1)
    return cycle


def _cycle(random: np.random.Generator, times: Ints) -> Floats:
    """Near 0 by day, with a trough before dawn. Offices empty at weekends; homes fill a little."""
    hours = times / HOUR - random.normal(0, 0.7)
    night = np.exp(2.2 * (np.cos(2 * np.pi * (hours - 4) / 24) - 1))
    peak = np.exp(4 * (np.cos(2 * np.pi * (hours - random.uniform(12, 21)) / 24) - 1))
    from_weekend = (hours - 3 * 24 - 4 + 84) % 168 - 84  # the epoch's first Sunday, at 04:00
    weekend = 1 / (1 + np.exp((np.abs(from_weekend) - 24) / 1.5))
    depth, at_weekends = random.uniform(1.0, 2.0), random.uniform(-0.5, 0.15)
    cycle: Floats = 0.25 * peak - depth * night + at_weekends * weekend
    return cycle


def _heavy(random: np.random.Generator, count: int) -> Floats:
    """Student's t with 5 degrees of freedom, at unit variance."""
    return random.standard_t(5, count) * sqrt(3 / 5)


def _fade(shocks: Floats, steps: float) -> Floats:
    """Each shock dies away with this time constant."""
    share = 1 - np.exp(-1 / steps)
    faded: Floats = pl.Series(np.r_[0, shocks]).ewm_mean(alpha=share, adjust=False).to_numpy()
    return faded[1:] / float(share)


def _wander(shocks: Floats, steps: float) -> Floats:
    """Autocorrelated, with the variance of its shocks."""
    return _fade(shocks, steps) * sqrt(1 - np.exp(-2 / steps))


def _bursts(random: np.random.Generator, count: int, step: int) -> Floats:
    """A heavy user now and then: up at once, and gone within minutes."""
    begins = random.random(count) < random.uniform(4, 16) * step / DAY
    return np.log1p(_fade(begins * random.exponential(0.8, count), 5 * MINUTE / step))


def _disturbance(kind: Kind, random: np.random.Generator, noise: Floats) -> Floats | float:
    """What multiplies the traffic during an incident."""
    if kind == "drift":  # the same level and cycle, but no sample says much about the next
        return np.exp(random.normal(0, 0.5, len(noise)) - noise)
    if kind == "shift":  # a scheduler that hunts: the shape changes, the level does not
        return np.where(np.arange(len(noise)) % 2, 0.25, 4.0)
    return {"outage": 0.0, "drop": 0.2, "surge": 5.0, "silent": np.nan}[kind]
