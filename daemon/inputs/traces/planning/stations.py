"""Finds the column that tells a table's stations apart, or shows that one has been missed."""

from contextlib import suppress

import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import listed, simplified
from gafcast.daemon.inputs.parse.times import NO_TIME, ORDERS, parse_times
from gafcast.daemon.inputs.traces.planning.time_columns import TimeColumns

LEFT_COLUMNS = 100  # of a wider table, searched for the time and the station

_STATION_ROWS = 200_000  # searched for times that repeat
_RESOLVED = 0.9  # share of clashing rows that a column must tell apart to be the station
_INTERLEAVED_ROWS = 20_000  # searched for series that take turns
_IRREGULAR, _REGULAR = 0.55, 0.8  # share of rows on the step: two series merged give a half or less


def find_station(
    cells: pl.DataFrame,
    time_columns: TimeColumns,
    kpi: str | None,
    named: list[str],
    texts: list[str],
    whole: list[str],
    measured: list[str],
) -> list[str]:
    """The candidates are columns `named` for a station, other `texts`, and `whole` numbers."""
    if len(named) == 1 or (named and simplified(named[0]) == "station"):
        return named[:1]
    if not (named or texts or whole):
        return []
    top = cells.head(_STATION_ROWS)
    moment = top[[*time_columns.names, *filter(None, [kpi])]].hash_rows()

    def clashes(*columns: str) -> int:
        """Rows that share their time and these columns with a row of other values."""
        keys = (
            pl.DataFrame([moment.alias(""), *top[list(columns)]]) if columns else moment.to_frame()
        )
        others = [top[name] for name in measured[:LEFT_COLUMNS] if name not in columns]
        return keys.hstack(others).hash_rows().n_unique() - keys.hash_rows().n_unique()

    unresolved = clashes()
    if not named and unresolved < max(2, top.height // 1000):
        return []
    # A row number or a remark tells rows apart too, but a station comes back time after time.
    most = max(top.height // 2, 2 * top.height // moment.n_unique())
    unnamed = [
        [name for name in kind if top[name].n_unique() <= most and measured != [name]]
        for kind in (texts[:LEFT_COLUMNS], whole)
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


def refuse_interleaved(
    cells: pl.DataFrame, time_columns: TimeColumns, key: list[str], unread: list[str]
) -> None:
    """Series that are stamped a few seconds apart never clash, and would merge unnoticed."""
    cells = cells.head(_INTERLEAVED_ROWS)
    for order in ORDERS:  # any that reads the dates shows the intervals within a day
        with suppress(InputError):
            time = parse_times(time_columns.joined(cells), order).time
            break
    else:
        return
    cells = cells.with_columns(pl.Series("", time)).filter(time != NO_TIME).sort("")

    def regular_share(names: list[str]) -> float:
        """Of the rows, those that follow their series' last at its usual interval."""
        since = pl.col("").diff()
        usual = ((since - since.median()).abs() < since.median() / 10).fill_null(False)
        return float(cells.select((usual.over(names) if names else usual).mean()).item() or 0)

    repeats = cells[[*key, ""]].n_unique() < _REGULAR * cells.height  # `conflicts` judges those
    if repeats or regular_share(key) >= _IRREGULAR:
        return
    if apart := [name for name in unread[:LEFT_COLUMNS] if regular_share([*key, name]) > _REGULAR]:
        raise InputError(
            f"holds several series at different times, which {listed(apart)} tells apart; name the "
            "stations with --station-field, which may be repeated, or the KPIs with --kpi-field"
        )
