"""A batch of forecasts, and the public record that files and Kafka carry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast.daemon.engine.forecaster import COMPRESSED, INPUT_UNITS, ONLINE
from gafcast.models.arrays import Bools, Floats, Records


@dataclass(frozen=True, slots=True)
class Forecasts:
    """One for each new sample, in arrival order."""

    records: Records  # of FORECAST
    paths: Floats  # [rows, horizon]
    quantiles: Floats  # [rows, levels]
    levels: tuple[float, ...]
    names: pl.DataFrame  # `station` and `kpi` by series
    model: str
    window: int

    def __len__(self) -> int:
        return len(self.records)

    def frame(self) -> pl.DataFrame:
        records, readings = self.records, self.records["reading"]
        ready = records["filled"] == self.window
        # With a flat window at the baseline no sample matters, so there is no top three.
        ranked = pl.Series(readings["top_attributions"][:, 0] != 0) & _column(readings["explained"])
        columns = {
            **self.names[_column(records["series"])].to_dict(),
            "time": _column(records["time"]).cast(pl.Datetime("ms", "UTC")),
            **{name: _column(records[name]) for name in ("observed", "forecast", "lower", "upper")},
            "model": _either(ready, ONLINE, self.model),
            "status": _either(ready, "warming", "ready"),
            **{name: _column(readings[name], nan_to_null=True) for name in _READINGS},
            "top_lags": _lists(readings["top_lags"], ranked),
            "top_attributions": _lists(readings["top_attributions"], ranked),
            "space": _either(
                ready, COMPRESSED, COMPRESSED if self.model == ONLINE else INPUT_UNITS
            ),
        }
        if self.paths.shape[1] > 1:
            columns["path"] = _column(self.paths).arr.to_list()
        if self.levels:
            by_level = pl.DataFrame(self.quantiles, list(map(str, self.levels)), orient="row")
            columns["quantiles"] = by_level.to_struct()
        return pl.DataFrame(columns)


_READINGS = ("strength", "shift", "focus")


def _column(values: NDArray[Any], nan_to_null: bool = False) -> pl.Series:
    return pl.Series(np.ascontiguousarray(values), nan_to_null=nan_to_null)


def _either(choice: Bools, otherwise: str, chosen: str) -> pl.Series:
    return pl.Series([otherwise, chosen]).gather(choice.astype(np.uint32))


def _lists(values: NDArray[Any], known: pl.Series) -> pl.Series:
    return pl.select(pl.when(known).then(_column(values).arr.to_list())).to_series()
