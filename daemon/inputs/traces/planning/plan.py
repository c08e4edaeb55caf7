"""How one table is to be read, and the config file that would say so."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from gafcast.daemon.inputs.parse.cells import listed
from gafcast.daemon.inputs.traces.planning.columns import Columns
from gafcast.daemon.inputs.traces.tables.table import Table
from gafcast.daemon.settings.traces import DateOrder, DecimalMark, TraceSettings


class Plan(NamedTuple):
    columns: Columns
    date_order: DateOrder | None = None  # None for as long as no date has depended on it
    decimal: DecimalMark | None = None  # likewise

    def times(self, cells: pl.DataFrame) -> pl.Series:
        return self.columns.time.joined(cells)

    def values(self, cells: pl.DataFrame) -> pl.Series:
        """The value columns, end to end."""
        columns = [cells[name] for name in self.columns.values.values()]
        numeric = all(column.dtype.is_numeric() for column in columns)
        return pl.concat(column.cast(pl.Float64 if numeric else pl.String) for column in columns)

    def options(self, settings: TraceSettings) -> dict[str, object]:
        """Each choice, under the option that overrides it."""
        columns = self.columns
        values = [name if kpi == name else f"{kpi}={name}" for kpi, name in columns.values.items()]
        return {
            "time_field": columns.time.date,
            "zone_field": columns.zone,
            "station_field": columns.stations,
            "kpi_field": columns.kpi,
            "value_field": values if settings.value_field or not settings.wide else None,
            "wide": settings.wide,
            "date_order": self.date_order,
            "decimal": self.decimal,
        }


def as_config(table: Table, plan: Plan | None, settings: TraceSettings) -> str:
    """In TOML, whose strings and arrays are also JSON's. Messages have no `plan`."""
    lines, options = [f"# Read as {table.format}."], dict(table.options)
    if plan:
        options |= plan.options(settings)
        if beside := plan.columns.time.names[1:]:
            lines.append(f"# The time of day is in {listed(beside)}.")
        if not plan.columns.stations and settings.wide != "stations":
            lines.append("# No column names the station, so the file or a title in it does.")
    given = {key: value for key, value in options.items() if value or value == 0}
    lines += (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())
    return "".join(f"{line}\n" for line in lines)


def as_text(configs: Mapping[str, str]) -> str:
    """Each table's config under its name. Tables that are read alike stand together."""
    labels = defaultdict(list)
    for label, config in configs.items():
        labels[config].append(label)
    return "\n".join(
        f"# {first}{f', and {len(others):,} more' if others else ''}\n{config}"
        for config, (first, *others) in labels.items()
    )
