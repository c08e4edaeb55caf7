"""Names and numbers the series that a table's values belong to."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats.decoded import Group
from gafcast.daemon.inputs.parse.cells import MAX_NAME, distinct, tidied
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.planning.columns import Columns

MAX_SERIES = 5_000_000  # past this, the station column is surely a row number

NO_STATION, LONG_NAME = -1, -2  # in place of a series' number


class SeriesNumbers:
    def __init__(self, columns_are_stations: bool) -> None:
        self._columns_are_stations = columns_are_stations
        self.keys: dict[SeriesKey, int] = {}
        self.totals: set[str] = set()  # stations that a row calls Total or the like
        self.counters: set[SeriesKey] = set()  # cumulative, as their format states
        self._groups: dict[tuple[str, tuple[str, ...]], NDArray[np.int32]] = {}

    def of(
        self, cells: pl.DataFrame, columns: Columns, station: str | pl.Series
    ) -> NDArray[np.int32]:
        """Of every value, row by row. `station`, one or one a row, serves if no column has it."""
        naming = {f"station {n}": cells[name] for n, name in enumerate(columns.stations)}
        if isinstance(station, pl.Series):
            naming["station"], station = station, ""
        if columns.kpi:
            naming["kpi"] = cells[columns.kpi]
        firsts, places = distinct(*naming.values()) if naming else ([0], np.zeros(len(cells), int))
        found = {role: tidied(column.gather(firsts)) for role, column in naming.items()}
        rows = pl.DataFrame({"kpi": [""] * len(firsts)} | found)
        keys = self._keys(rows, list(columns.values), station)
        self.totals.update(keys.filter("total")["station"])
        sound = keys.filter(pl.col("fault") == 0)
        pairs = zip(sound["station"].to_list(), sound["kpi"].to_list(), strict=True)
        numbers = keys["fault"].to_numpy().astype(np.int32)
        numbers[numbers == 0] = [self.keys.setdefault(key, len(self.keys)) for key in pairs]
        self._refuse_too_many()
        return numbers.reshape(len(firsts), -1).take(places, axis=0).ravel()

    def of_groups(self, groups: list[Group]) -> NDArray[np.int32]:
        """Of every sample of some messages, whose formats have checked the names."""
        numbers = [np.empty(0, np.int32)]
        for group in groups:
            station, kpis = group.station, group.kpis
            if (known := self._groups.get((station, kpis))) is None:
                found = [self.keys.setdefault((station, kpi), len(self.keys)) for kpi in kpis]
                known = self._groups[station, kpis] = np.array(found, np.int32)
                self.counters.update((station, kpi) for kpi in kpis if group.cumulative)
                self._refuse_too_many()
            numbers.append(known)
        return np.concatenate(numbers)

    def _refuse_too_many(self) -> None:
        if len(self.keys) > MAX_SERIES:
            raise InputError(f"has over {MAX_SERIES:,} series; check --station-field")

    def _keys(self, rows: pl.DataFrame, names: list[str], otherwise: str) -> pl.DataFrame:
        """For each row of names and each value column: station, KPI, total and fault."""
        parts = [pl.col(name) for name in rows.columns if name != "kpi"]
        kpi, heading = pl.col("kpi"), pl.col("heading")
        if self._columns_are_stations:
            station = pl.concat_str(*parts, heading, separator="/")
            kpi = kpi.replace("", "value")
        else:
            station = pl.concat_str(parts or pl.lit(otherwise), separator="/")
            named = kpi + "/" + heading if len(names) > 1 else kpi
            kpi = pl.when(kpi == "").then(heading).otherwise(named)
        total = pl.any_horizontal(
            False, *(part.str.contains(headings.TIMED_TOTAL) for part in parts)
        )
        blank = pl.any_horizontal(False, *(part == "" for part in parts))
        long = pl.any_horizontal(name.str.len_chars() > MAX_NAME for name in (station, kpi))
        fault = pl.when(blank).then(NO_STATION).when(long).then(LONG_NAME).otherwise(0)
        columns = pl.DataFrame({"heading": names})
        pairs = rows.join(columns, how="cross", maintain_order="left_right")
        return pairs.select(station=station, kpi=kpi, total=total, fault=fault)
