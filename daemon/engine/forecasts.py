"""A batch of forecasts, and the public record that files and Kafka carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from gafcast.analyzer.explain.correlation import TOP
from gafcast.analyzer.kinds import KINDS
from gafcast.daemon.engine.served_model import STAND_IN
from gafcast.models.leads.plan import Leads
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.runtime.compiled import compiled

AHEAD = "forecast", "lower", "upper"


@dataclass(frozen=True, slots=True)
class Forecasts:
    """One for each new sample, in arrival order."""

    records: Records  # of FORECAST
    paths: Floats  # [rows, the columns of `leads`]
    path_bounds: Floats  # [rows, lower and upper, the same]; no columns if there is only t+1
    quantiles: Floats  # [rows, levels]
    chances: Floats  # [rows, 1], or no column without `--limit`
    shadowed: Records  # of SHADOWED, [rows, 1], or no column without `--shadow`
    leads: Leads
    levels: tuple[float, ...]
    names: pl.DataFrame  # `station` and `kpi` by series
    model: Model
    window: int

    def __len__(self) -> int:
        return len(self.records)

    @property
    def ahead(self) -> Floats:
        """[rows, durations, AHEAD]."""
        return np.stack([each[:, self.leads.horizon :] for each in self._leads], 2)

    @property
    def _leads(self) -> tuple[Floats, Floats, Floats]:
        return self.paths, self.path_bounds[:, 0], self.path_bounds[:, 1]

    def frame(self, enums: bool = False) -> pl.DataFrame:
        """With `enums`, the columns that hold one of a few words are of that type, and not text."""
        split = _Columns.of(self.records, self.window)
        ready, ranked = pl.col("ready"), pl.col("ranked")

        def word(words: Sequence[str | None], place: pl.Expr) -> pl.Expr:
            kind = pl.Enum(sorted(filter(None, set(words)))) if enums else pl.String()
            return pl.lit(pl.Series(words, dtype=kind)).gather(place)

        # One query, since each has a fixed cost that small batches feel.
        columns: dict[str, pl.Expr | pl.Series] = {
            **{names.name: pl.lit(names).gather(pl.col("series")) for names in self.names},
            "time": pl.col("time").cast(pl.Datetime("ms", "UTC")),
            **{name: pl.col(name) for name in _Values._fields},
            "kpi_kind": word(KINDS, pl.col("kind")),
            "model": word([STAND_IN.name, self.model.name], ready),
            "model_version": word([STAND_IN.version, self.model.version], ready),
            "status": word(["warming", "ready"], ready),
            **{name: pl.col(name) for name in _Readings._fields},
            "top_lags": pl.when(ranked).then(pl.col("top_lags").arr.to_list()),
            "top_attributions": pl.when(ranked).then(pl.col("top_attributions").arr.to_list()),
            "space": word([STAND_IN.space, self.model.space], ready),
        }
        if (horizon := self.leads.horizon) > 1:
            for name, steps in zip(("path", "path_lower", "path_upper"), self._leads, strict=True):
                columns[name] = pl.Series(np.ascontiguousarray(steps[:, :horizon])).arr.to_list()
        if self.leads.durations:
            ahead = self.ahead.transpose(1, 2, 0)
            by_lead = {
                name: pl.DataFrame(dict(zip(AHEAD, figures, strict=True))).to_struct()
                for name, figures in zip(self.leads.names, ahead, strict=True)
            }
            columns["ahead"] = pl.DataFrame(by_lead).to_struct()
        if self.chances.shape[1]:
            columns["chance"] = pl.Series(self.chances[:, 0], nan_to_null=True)
        if self.levels:
            by_level = pl.DataFrame(self.quantiles, list(map(str, self.levels)), orient="row")
            columns["quantiles"] = by_level.to_struct()
        return split.table().select_seq(**columns)


class _Values(NamedTuple):
    observed: Floats
    forecast: Floats
    lower: Floats
    upper: Floats


class _Readings(NamedTuple):
    strength: Floats
    shift: Floats
    focus: Floats
    score: Floats


class _Columns(NamedTuple):
    """Taken in one pass. A pass for each would fetch every record from memory a dozen times."""

    series: Ints
    ready: Ints  # 1 with a full window
    kind: Ints
    time: Ints
    values: _Values
    readings: _Readings
    top_lags: Ints  # [rows, TOP]
    top_attributions: Floats
    ranked: Bools

    @classmethod
    def of(cls, records: Records, window: int) -> Self:
        rows = len(records)
        columns = cls(
            np.empty(rows, np.uint32),
            np.empty(rows, np.uint32),
            np.empty(rows, np.uint32),
            np.empty(rows, np.int64),
            _Values(*np.empty((len(_Values._fields), rows))),
            _Readings(*np.empty((len(_Readings._fields), rows), np.float32)),
            np.empty((rows, TOP), np.int16),
            np.empty((rows, TOP), np.float32),
            np.empty(rows, np.bool_),
        )
        _split(records, window, columns)
        return columns

    def table(self) -> pl.DataFrame:
        plain = self._asdict()
        values, readings = plain.pop("values")._asdict(), plain.pop("readings")._asdict()
        return pl.DataFrame(
            [pl.Series(name, column) for name, column in (plain | values).items()]
            + [pl.Series(name, column, nan_to_null=True) for name, column in readings.items()]
        )


@compiled
def _split(records: Records, window: int, out: _Columns) -> None:
    values, readings = out.values, out.readings
    for i in range(len(records)):
        record, reading = records[i], records[i].reading
        out.series[i], out.kind[i], out.time[i] = record.series, record.kind, record.time
        out.ready[i] = record.filled == window
        values.observed[i], values.forecast[i] = record.observed, record.forecast
        values.lower[i], values.upper[i] = record.lower, record.upper
        readings.strength[i], readings.shift[i] = reading.strength, reading.shift
        readings.focus[i], readings.score[i] = reading.focus, record.score
        for rank in range(TOP):
            out.top_lags[i, rank] = reading.top_lags[rank]
            out.top_attributions[i, rank] = reading.top_attributions[rank]
        # With a flat window at the baseline no sample matters, so there is no top three.
        out.ranked[i] = reading.explained and reading.top_attributions[0] != 0
