"""Which series and incidents get metrics of their own, when there are too many for all."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.muting import wildcard

FEWEST_INCIDENTS = 5000  # exported however low the cap on series is, since alerts rest on them

# Past the cap, the lowest ranks are exported.
WATCHED, RECOVERED, ORDINARY = 0, 3, 5
SEVERITY_RANKS = {"critical": 1, "warning": 2, "info": 4}


def watcher(patterns: Sequence[str]) -> Callable[[str], object]:
    """A test of station names."""
    exact = frozenset(pattern for pattern in patterns if "*" not in pattern)
    wild = [wildcard(each) for each in patterns if "*" in each]
    if not wild:
        return exact.__contains__
    matches = re.compile("|".join(wild)).match
    return lambda station: station in exact or matches(station)


def notable(series: pl.DataFrame) -> pl.DataFrame:
    """Those that may be exported past the cap. `series` has `station`, `kpi` and `rank`."""
    return series.filter(pl.col("rank") < ORDINARY)


def within_cap(series: pl.DataFrame, cap: int, among: int = 0) -> pl.DataFrame:
    """`among` is the size of the whole fleet, if these are only some of it."""
    if max(series.height, among) <= cap:
        return series
    return notable(series).sort("rank", "station", "kpi").head(cap)


def top_incidents(incidents: Iterable[Event], cap: int) -> list[Event]:
    """Among equals the oldest, so that a firing alert is not pushed out by a newer one."""
    ranked = sorted(incidents, key=lambda event: (SEVERITY_RANKS[event.severity], event.since))
    return ranked[: max(cap, FEWEST_INCIDENTS)]
