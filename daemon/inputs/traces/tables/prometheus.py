"""The result of a Prometheus range query, as a table of time, station, KPI and value."""

from typing import Any

import msgspec
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.traces.tables.table import flattened

# Labels that name the station by themselves, where no two series share one.
_STATION_LABELS = ("station", "cell", "instance")


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str | float | None]]


def is_range_result(records: list[Any]) -> bool:
    first = records[0] if records else None
    if not isinstance(first, dict) or not isinstance(first.get("metric"), dict):
        return False
    if isinstance(first.get("value"), list):
        raise InputError("holds an instant query, one sample a series; use query_range")
    return isinstance(first.get("values"), list)


def range_frame(results: list[Any]) -> pl.DataFrame:
    """Every label is a column too, for `--station-field`."""
    try:  # by way of bytes, which turns NaN into null and refuses text that is not Unicode
        found = msgspec.json.decode(msgspec.json.encode(results), type=list[_Series])
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is not the result of a Prometheus range query: {error}") from None
    labels = [dict(series.metric) for series in found]
    kpis = [
        "/".join(filter(None, (each.pop("__name__", ""), each.pop("kpi", "")))) for each in labels
    ]
    names = sorted({name for each in labels for name in each})
    columns = {name: [each.get(name, "") for each in labels] for name in names}
    naming = _naming_labels(columns, kpis)
    stations = ["/".join(each[name] for name in naming if each.get(name)) for each in labels]
    columns = {name: cells for name, cells in columns.items() if name not in ("time", "value")}
    if any(stations):
        columns["station"] = [station or "unlabelled" for station in stations]
    owner = [place for place, series in enumerate(found) for _ in series.values]
    samples = [sample for series in found for sample in series.values]
    frame = pl.DataFrame(columns | {"kpi": kpis})[pl.Series(owner, dtype=pl.UInt32)]
    return flattened(
        frame.with_columns(
            time=pl.Series([time for time, _ in samples], dtype=pl.Float64),
            value=pl.Series([str(value) for _, value in samples], dtype=pl.String),
        )
    )


def _naming_labels(columns: dict[str, list[str]], kpis: list[str]) -> list[str]:
    """A usual label if it tells the series apart; otherwise that and the labels that vary."""
    usual = [name for name in _STATION_LABELS if name in columns]
    for name in usual:
        if all(columns[name]) and len(set(zip(columns[name], kpis, strict=True))) == len(kpis):
            return [name]
    varying = [name for name, cells in columns.items() if len(set(cells)) > 1]
    return list(dict.fromkeys(usual[:1] + varying)) or list(columns)
