"""Names and numbers the series that a table's values belong to."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.parse.cells import MAX_NAME, distinct, tidied
from gafcast.daemon.inputs.traces import names
from gafcast.daemon.inputs.traces.layout import Layout

MAX_SERIES = 5_000_000  # past this, the station column is surely a row number

NO_STATION, LONG_NAME = -1, -2  # in place of a series' number


class SeriesNumbers:
    def __init__(self, columns_are_stations: bool) -> None:
        self._columns_are_stations = columns_are_stations
        self.keys: dict[SeriesKey, int] = {}
        self.totals: set[str] = set()  # stations that a row calls Total or the like

    def of(
        self, cells: pl.DataFrame, layout: Layout, station: str | pl.Series
    ) -> NDArray[np.int32]:
        """Of every value, row by row. `station`, one or one a row, serves if no column has it."""
        naming = {f"station {n}": cells[name] for n, name in enumerate(layout.stations)}
        if isinstance(station, pl.Series):
            naming["station"], station = station, ""
        if layout.kpi:
            naming["kpi"] = cells[layout.kpi]
        firsts, places = distinct(*naming.values()) if naming else ([0], np.zeros(len(cells), int))
        found = {role: tidied(column.gather(firsts)) for role, column in naming.items()}
        rows = pl.DataFrame({"kpi": [""] * len(firsts)} | found)
        keys = self._keys(rows, list(layout.values), station)
        self.totals.update(keys.filter("total")["station"])
        sound = keys.filter(pl.col("fault") == 0)
        pairs = zip(sound["station"].to_list(), sound["kpi"].to_list(), strict=True)
        numbers = keys["fault"].to_numpy().astype(np.int32)
        numbers[numbers == 0] = [self.keys.setdefault(key, len(self.keys)) for key in pairs]
        if len(self.keys) > MAX_SERIES:
            raise InputError(f"has over {MAX_SERIES:,} series; check --station-field")
        return numbers.reshape(len(firsts), -1).take(places, axis=0).ravel()

    def _keys(self, rows: pl.DataFrame, headings: list[str], otherwise: str) -> pl.DataFrame:
        """For each row of names and each value column: station, KPI, total and fault."""
        parts = [pl.col(name) for name in rows.columns if name != "kpi"]
        kpi, heading = pl.col("kpi"), pl.col("heading")
        if self._columns_are_stations:
            station = pl.concat_str(*parts, heading, separator="/")
            kpi = kpi.replace("", "value")
        else:
            station = pl.concat_str(parts or pl.lit(otherwise), separator="/")
            named = kpi + "/" + heading if len(headings) > 1 else kpi
            kpi = pl.when(kpi == "").then(heading).otherwise(named)
        total = pl.any_horizontal(False, *(part.str.contains(names.TIMED_TOTAL) for part in parts))
        blank = pl.any_horizontal(False, *(part == "" for part in parts))
        long = pl.any_horizontal(name.str.len_chars() > MAX_NAME for name in (station, kpi))
        fault = pl.when(blank).then(NO_STATION).when(long).then(LONG_NAME).otherwise(0)
        columns = pl.DataFrame({"heading": headings})
        pairs = rows.join(columns, how="cross", maintain_order="left_right")
        return pairs.select(station=station, kpi=kpi, total=total, fault=fault)
