"""Decides which columns hold the time, the station and the values, or says what to pass."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.formats.paths import Pattern
from gafcast.daemon.inputs.parse.cells import as_text, listed, quoted, simplified
from gafcast.daemon.inputs.parse.numbers import numeric_share
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.planning.stations import (
    LEFT_COLUMNS,
    find_station,
    refuse_interleaved,
)
from gafcast.daemon.inputs.traces.planning.time_columns import (
    TimeColumns,
    find_time_columns,
    find_zone,
)
from gafcast.daemon.inputs.traces.tables.table import NoTableError, sampled_rows, share_like
from gafcast.daemon.settings.fields import kpi_and_field
from gafcast.daemon.settings.traces import TraceSettings

_HINTED_COLUMNS = 1000  # searched for a name like a mistyped one, which is slow
_INFLUX_KPI = "_field"
_WITH_UNIT = r"^-?[\d.,]+ ?[A-Za-z/]+$"


class Columns(NamedTuple):
    time: TimeColumns
    stations: list[str]
    values: dict[str, str]  # each KPI, or each station of a wide table, and its column
    kpi: str | None  # a column that names each row's KPI
    spare: list[str]  # columns left unread that could be part of a station's name
    zone: str | None = None  # a column that gives each row's time zone
    kpi_is_empty: bool = False  # so far: a JSON message may leave it out

    def __str__(self) -> str:
        roles = {
            "time": self.time.names,
            "time zone": [self.zone] if self.zone else [],
            "station": self.stations,
            "KPI": [self.kpi] if self.kpi and not self.kpi_is_empty else [],
            "values": list(self.values.values()),
        }
        return "; ".join(
            f"{role} from {listed(found, 5)}" for role, found in roles.items() if found
        )


def find_columns(cells: pl.DataFrame, settings: TraceSettings) -> Columns:
    columns = cells.columns
    sample = cells[sampled_rows(cells)]
    time = _column(columns, settings.time_field, "--time-field") if settings.time_field else None
    stations = [_column(columns, field, "--station-field") for field in settings.station_field]
    values, matched = _given_values(columns, settings)
    kpi = _column(columns, settings.kpi_field, "--kpi-field") if settings.kpi_field else None

    ends = dict.fromkeys([*columns[:LEFT_COLUMNS], columns[-1], time or columns[0]])
    searched = [name for name in ends if name == time or name not in [*stations, *values.values()]]
    time_columns = find_time_columns(sample[searched or columns], time)

    taken = [*time_columns.names, *stations, *values.values(), kpi]
    fitting = [name for name in _without(list(matched), taken) if _is_measure(sample[name])]
    values |= {matched[name]: name for name in fitting}
    if matched and not values:
        raise InputError(f"--value-field matches no column of numbers, only {listed(matched)}")
    taken += values.values()
    shares = {name: numeric_share(sample[name]) for name in _without(columns, taken)}
    free = [name for name in shares if headings.rank(name, headings.UNREAD) is None]
    zone = _column(columns, settings.zone_field, "--zone-field") if settings.zone_field else None
    if settings.zone_field is None:
        zone = find_zone(sample, free, [n for n in free[:LEFT_COLUMNS] if _is_text(shares[n])])
    free = _without(free, [zone])
    named = headings.suited(free, headings.STATION)
    if settings.wide == "stations":  # its columns may well be called Cell or Site
        named = [name for name in named if shares[name] == 0]
    others = _without(free, named)
    texts = [name for name in others if _is_text(shares[name])]
    numeric = [name for name in _without(others, texts) if not _is_bookkeeping(sample[name])]
    if not kpi and not settings.wide and len(values) < 2:
        likely = headings.suited(free, headings.KPI) + [_INFLUX_KPI] * (_INFLUX_KPI in free)
        kpi = next((name for name in likely if not shares[name]), None)
    texts, numeric = _without(texts, [kpi]), _without(numeric, [kpi])

    whole: list[str] = []
    if not stations:
        measured = list(values.values()) or headings.best(numeric, headings.VALUE)[:1]
        whole = _without(free, [*named, *texts, *measured, kpi])[:LEFT_COLUMNS]
        whole = [n for n in whole if _is_whole(sample[n])]
        stations = find_station(cells, time_columns, kpi, named, texts, whole, measured or numeric)
    if not values:
        values = _find_values(sample, _without(numeric, stations), texts, shares, settings)
    if not settings.kpi_field and any("=" in entry for entry in settings.value_field):
        kpi = kpi if kpi and as_text(cells[kpi]).n_unique() > 1 else None  # the new name stands
    spare = _without(named + texts + whole, [*stations, *values.values()])
    if spare and not settings.station_field:
        refuse_interleaved(cells, time_columns, [*stations, *filter(None, [kpi])], spare)
    kpi_is_empty = bool(kpi and cells[kpi].is_null().all())
    return Columns(time_columns, stations, values, kpi, spare, zone, kpi_is_empty)


def _without(columns: list[str], taken: Iterable[str | None]) -> list[str]:
    left_out = set(taken)
    return [name for name in columns if name not in left_out]


def _column(columns: list[str], field: str, option: str) -> str:
    if found := _matching(columns, field):
        return found
    near = get_close_matches(field, columns[:_HINTED_COLUMNS], 1)
    hint = f" Did you mean {quoted(near[0])}?" if near else ""
    raise InputError(f"has no column {quoted(field)} ({option}), only {listed(columns)}.{hint}")


def _matching(columns: list[str], field: str) -> str | None:
    for form in (str, str.casefold, simplified):
        found = [name for name in columns if form(name) == form(field)]
        if len(found) == 1:
            return found[0]
    return None


def _given_values(
    columns: list[str], settings: TraceSettings
) -> tuple[dict[str, str], dict[str, str]]:
    """Each named KPI with its column, and each column that a pattern fits with its KPI."""
    values: dict[str, str] = {}
    matched: dict[str, str] = {}
    for entry in settings.value_field:
        kpi, field = kpi_and_field(entry)
        pattern = Pattern(kpi, field)
        if "=" in entry and entry in columns:  # as in "PRB usage (QCI=9)"
            values[entry] = entry
        elif pattern.is_wild and field not in columns:
            if not (fitting := {name: new for name in columns if (new := pattern.kpi_of(name))}):
                raise InputError(f"no column matches {quoted(field)}, only {listed(columns)}")
            matched |= fitting
        else:
            values[kpi] = _column(columns, field, "--value-field")
    return values, matched


def _is_text(numeric: float | None) -> bool:
    return numeric is not None and numeric < 0.5


def _is_measure(column: pl.Series) -> bool:
    is_station = headings.rank(column.name, headings.STATION) is not None
    return not is_station and not _is_text(numeric_share(column))


def _is_whole(column: pl.Series) -> bool:
    return share_like(column, r"^\d+$") > 0.5


def _is_bookkeeping(column: pl.Series) -> bool:
    """By its name, or as the row number that pandas and R write in a first column with none."""
    if headings.rank(column.name, headings.BOOKKEEPING) is not None:
        return True
    if column.name not in ("column 1", "#") or not _is_whole(column):
        return False
    numbers = as_text(column).cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    return bool((np.diff(numbers) > 0).all())


def _find_values(
    sample: pl.DataFrame,
    numeric: list[str],
    texts: list[str],
    shares: dict[str, float | None],
    settings: TraceSettings,
) -> dict[str, str]:
    filled = [name for name in numeric if shares[name]]
    if settings.wide:
        # A column that starts empty may fill later, unless it is just a trailing separator.
        found = [name for name in numeric if shares[name] or not name.startswith("column ")]
        # Numbers with units are taken too: to be refused, and not passed over.
        found += [name for name in texts if share_like(sample[name], _WITH_UNIT) > 0.5]
    else:
        found = ["value"] if "value" in numeric else headings.best(numeric + texts, headings.VALUE)
        found = found or filled
    if len(found) > 1 and not settings.wide:
        raise InputError(
            f"has several numeric columns: {listed(found)}. Name the KPI with --value-field, which "
            "may be repeated, or take them all with --wide stations or --wide kpis"
        )
    if not found:
        seen = ", ".join(
            f"{quoted(name)} has {quoted(sample[name].drop_nulls().first())}"
            for name in (texts + numeric)[:5]
        )
        raise (InputError if seen else NoTableError)(
            f"no column holds plain numbers{': ' if seen else ''}{seen}"
        )
    return {"value" if simplified(name) == "value" else name: name for name in found}
