"""Prometheus's text format, built in columns, because a line at a time is too slow for a fleet."""

from collections.abc import Sequence
from io import BytesIO
from typing import Literal, NamedTuple

import polars as pl


class Metric(NamedTuple):
    name: str
    type: Literal["gauge", "counter"]
    meaning: str
    value: pl.Expr

    def header(self, openmetrics: bool = False) -> bytes:
        family = self.name.removesuffix("_total") if openmetrics else self.name
        return f"# HELP {family} {self.meaning}\n# TYPE {family} {self.type}\n".encode()


def label_text(labels: Sequence[str]) -> pl.Expr:
    """`{a="x",b="y"}` from the columns of those names. A null leaves its label out."""
    if not labels:
        return pl.lit("")
    pairs = [
        f'{name}="'
        + pl.col(name).cast(pl.String).str.replace_many(["\\", '"', "\n"], [r"\\", r"\"", r"\n"])
        + '"'
        for name in labels
    ]
    return "{" + pl.concat_str(pairs, separator=",", ignore_nulls=True) + "}"


def lines(metric: Metric, table: pl.DataFrame) -> bytes:
    """`table` has the columns `labels` and `metric.name` and, for a backfill, `timestamp`."""
    known = table.filter(pl.col(metric.name).is_finite())
    columns = [metric.name + pl.col("labels"), pl.col(metric.name), pl.col("^timestamp$")]
    text = BytesIO()
    known.select(columns).write_csv(text, include_header=False, separator=" ", quote_style="never")
    return text.getvalue()
