"""Decides which columns hold the time, the station and the values, or says what to pass."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import as_text, listed, quoted, simplified
from gafcast.daemon.inputs.parse.numbers import numeric_share
from gafcast.daemon.inputs.traces import names
from gafcast.daemon.inputs.traces.table import NoTableError, sampled_rows, share_like
from gafcast.daemon.inputs.traces.timing import Timing, find_timing
from gafcast.daemon.inputs.traces.zones import find_zone
from gafcast.daemon.settings.fields import kpi_and_field
from gafcast.daemon.settings.traces import TraceSettings

_STATION_ROWS = 200_000  # searched for times that repeat
_LEFT_COLUMNS = 100  # of a wider table, searched for the time and the station
_HINTED_COLUMNS = 1000  # searched for a name like a mistyped one, which is slow
_RESOLVED = 0.9  # share of clashing rows that a column must tell apart to be the station
_WITH_UNIT = r"^-?[\d.,]+ ?[A-Za-z/]+$"


class Layout(NamedTuple):
    timing: Timing
    stations: list[str]
    values: dict[str, str]  # each KPI, or each station of a wide table, and its column
    kpi: str | None  # a column that names each row's KPI
    spare: list[str]  # columns left unread that could be part of a station's name
    zone: str | None = None  # a column that gives each row's time zone

    def __str__(self) -> str:
        roles = {
            "time": self.timing.columns,
            "time zone": [self.zone] if self.zone else [],
            "station": self.stations,
            "KPI": [self.kpi] if self.kpi else [],
            "values": list(self.values.values()),
        }
        return "; ".join(
            f"{role} from {listed(found, 5)}" for role, found in roles.items() if found
        )


def find_layout(cells: pl.DataFrame, settings: TraceSettings) -> Layout:
    columns = cells.columns
    sample = cells[sampled_rows(cells)]
    time = _column(columns, settings.time_field, "--time-field") if settings.time_field else None
    stations = [_column(columns, field, "--station-field") for field in settings.station_field]
    values = _given_values(columns, settings)
    kpi = _column(columns, settings.kpi_field, "--kpi-field") if settings.kpi_field else None

    ends = dict.fromkeys([*columns[:_LEFT_COLUMNS], columns[-1], time or columns[0]])
    searched = [name for name in ends if name == time or name not in [*stations, *values.values()]]
    timing = find_timing(sample[searched or columns], time)

    taken = [*timing.columns, *stations, *values.values(), kpi]
    shares = {name: numeric_share(sample[name]) for name in _without(columns, taken)}
    free = [name for name in shares if names.rank(name, names.UNREAD) is None]
    zone = find_zone(sample, free, [n for n in free[:_LEFT_COLUMNS] if _is_text(shares[n])])
    free = _without(free, [zone])
    named = names.suited(free, names.STATION)
    if settings.wide == "stations":  # its columns may well be called Cell or Site
        named = [name for name in named if shares[name] == 0]
    others = _without(free, named)
    texts = [name for name in others if _is_text(shares[name])]
    numeric = [name for name in _without(others, texts) if not _is_bookkeeping(sample[name])]
    if not kpi and not settings.wide and len(values) < 2:
        kpi = next((n for n in names.suited(free, names.KPI) if not shares[n]), None)
    texts, numeric = _without(texts, [kpi]), _without(numeric, [kpi])

    whole: list[str] = []
    if not stations:
        measured = list(values.values()) or names.best(numeric, names.VALUE)[:1]
        whole = _without(free, [*named, *texts, *measured, kpi])[:_LEFT_COLUMNS]
        whole = [n for n in whole if _is_whole(sample[n])]
        stations = _find_station(cells, timing, kpi, named, texts, whole, measured or numeric)
    if not values:
        values = _find_values(sample, _without(numeric, stations), texts, shares, settings)
    if not settings.kpi_field and any("=" in entry for entry in settings.value_field):
        kpi = kpi if kpi and as_text(cells[kpi]).n_unique() > 1 else None  # the new name stands
    spare = _without(named + texts + whole, [*stations, *values.values()])
    return Layout(timing, stations, values, kpi, spare, zone)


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


def _given_values(columns: list[str], settings: TraceSettings) -> dict[str, str]:
    values = {}
    for entry in settings.value_field:
        if "=" in entry and entry in columns:  # as in "PRB usage (QCI=9)"
            values[entry] = entry
        else:
            kpi, field = kpi_and_field(entry)
            values[kpi] = _column(columns, field, "--value-field")
    return values


def _is_text(numeric: float | None) -> bool:
    return numeric is not None and numeric < 0.5


def _is_whole(column: pl.Series) -> bool:
    return share_like(column, r"^\d+$") > 0.5


def _is_bookkeeping(column: pl.Series) -> bool:
    """By its name, or as the row number that pandas and R write in a first column with none."""
    if names.rank(column.name, names.BOOKKEEPING) is not None:
        return True
    if column.name not in ("column 1", "#") or not _is_whole(column):
        return False
    numbers = as_text(column).cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    return bool((np.diff(numbers) > 0).all())


def _find_station(
    cells: pl.DataFrame,
    timing: Timing,
    kpi: str | None,
    named: list[str],
    texts: list[str],
    whole: list[str],
    measured: list[str],
) -> list[str]:
    if len(named) == 1 or (named and simplified(named[0]) == "station"):
        return named[:1]
    if not (named or texts or whole):
        return []
    top = cells.head(_STATION_ROWS)
    moment = top[[*timing.columns, *filter(None, [kpi])]].hash_rows()

    def clashes(*columns: str) -> int:
        """Rows that share their time and these columns with a row of other values."""
        keys = (
            pl.DataFrame([moment.alias(""), *top[list(columns)]]) if columns else moment.to_frame()
        )
        others = [top[name] for name in measured[:_LEFT_COLUMNS] if name not in columns]
        return keys.hstack(others).hash_rows().n_unique() - keys.hash_rows().n_unique()

    unresolved = clashes()
    if not named and unresolved < max(2, top.height // 1000):
        return []
    # A row number or a remark tells rows apart too, but a station comes back time after time.
    most = max(top.height // 2, 2 * top.height // moment.n_unique())
    unnamed = [
        [name for name in kind if top[name].n_unique() <= most and measured != [name]]
        for kind in (texts[:_LEFT_COLUMNS], whole)
    ]
    for kind in (named, *unnamed):
        fitting = [name for name in kind if clashes(name) <= (1 - _RESOLVED) * unresolved]
        if fitting and (kind is named or (len(fitting) == 1 and not named)):
            return fitting[:1]
        if fitting:
            break
    candidates = list(dict.fromkeys(named + unnamed[0] + fitting))
    if candidates and clashes(*candidates) <= (1 - _RESOLVED) * unresolved:
        raise InputError(
            "times repeat with different values, so it holds several stations; name them with "
            f"--station-field, which may be repeated. Candidates: {listed(candidates)}"
        )
    return named[:1]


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
        found = ["value"] if "value" in numeric else names.best(numeric + texts, names.VALUE)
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
