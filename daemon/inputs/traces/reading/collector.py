"""Turns rows into samples. Every value becomes a sample or is counted under one reason."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.formats.decoded import Decoded
from gafcast.daemon.inputs.parse.cells import MAX_NAME, quoted
from gafcast.daemon.inputs.parse.localize import (
    as_headed,
    instants,
    parse_time,
    settle_repeated_hour,
)
from gafcast.daemon.inputs.parse.numbers import parse_numbers
from gafcast.daemon.inputs.parse.times import NO_TIME, Times, parse_times
from gafcast.daemon.inputs.parse.zones import zoned_instants
from gafcast.daemon.inputs.traces.planning.columns import Columns
from gafcast.daemon.inputs.traces.planning.plan import Plan
from gafcast.daemon.inputs.traces.reading.non_data_rows import find_non_data_rows
from gafcast.daemon.inputs.traces.reading.sections import Sections
from gafcast.daemon.inputs.traces.reading.series import LONG_NAME, NO_STATION, SeriesNumbers
from gafcast.daemon.inputs.traces.sorter import Sorter
from gafcast.daemon.inputs.traces.tables.table import Rows
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.arrays import Bools, Ints
from gafcast.models.runtime.durations import DAY

_NEVER = np.iinfo(np.int64).max
_UNSET_CLOCK, _SET_CLOCK = 366 * DAY, 10_957 * DAY  # ms: the end of 1970, the start of 2000


@dataclass(eq=False)
class Tally:
    """What became of one table's values."""

    read: int = 0
    bad: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # the first of each reason
    earliest: int = _NEVER
    latest: int = NO_TIME
    local: bool = False  # some times state no zone
    rising: int = 0  # rows later than the one before, less rows earlier
    sections: Sections | None = None

    def leave_out(self, reason: str, count: int, example: str) -> None:
        self.bad[reason] += count
        self.examples.setdefault(reason, example)


class Collector:
    def __init__(self, settings: TraceSettings) -> None:
        self._settings = settings
        self._since = parse_time(settings.since, settings, "--from") if settings.since else NO_TIME
        self._until = parse_time(settings.until, settings, "--until") if settings.until else _NEVER
        if self._since >= self._until:
            raise InputError("--from must be before --until")
        self.samples = Sorter("time")
        self.series = SeriesNumbers(columns_are_stations=settings.wide == "stations")
        self._counts = np.zeros(0, np.int64)
        self.rejected: Counter[str] = Counter()
        self._earliest = _NEVER  # outside repeated hours
        self._repeated: dict[Tally, list[pl.DataFrame]] = defaultdict(list)

    @property
    def counts(self) -> Ints:
        """The samples of each series."""
        return self._counts[: len(self.series.keys)]

    def add(self, rows: Rows, plan: Plan, station: str, tally: Tally) -> None:
        """`station` serves if no column names one.

        `AmbiguousError` means that the plan leaves a cell open, and that nothing was added.
        """
        columns, width = plan.columns, len(plan.columns.values)
        times = parse_times(plan.times(rows.cells), plan.date_order)
        numbers = parse_numbers(plan.values(rows.cells), plan.decimal)
        value = numbers.values.reshape(width, -1).T.ravel()  # row by row
        bad_value = numbers.bad.reshape(width, -1).T.ravel()
        times = as_headed(times, columns.time.names, self._settings.zone)
        first, second, zoneless = self._instants(times, rows.cells, columns)

        def spread(of_rows: NDArray[Any]) -> NDArray[Any]:
            return np.repeat(of_rows, width) if width > 1 else of_rows

        def cell(column: str | None) -> Callable[[int], str]:
            names = list(columns.values.values())
            return lambda at: quoted(rows.cells[column or names[at % width]][at // width])

        wanted, stations = self._rows_of_data(rows, times, columns, station, tally)
        series = self.series.of(rows.cells, columns, stations)
        kept = spread(wanted)
        tally.read += int(np.count_nonzero(kept))

        def when(at: int) -> str:
            return quoted(columns.time.joined(rows.cells[at // width])[0])

        def unzoned(at: int) -> str:
            return (
                f"{cell(columns.zone)(at)} is not a known time zone; write it as +01:00 or "
                "Europe/Madrid, or pass --timezone"
            )

        zone = "its zone" if columns.zone else self._settings.timezone
        faults: list[tuple[str, Bools, Callable[[int], str]]] = [
            ("bad_row", spread(rows.broken), lambda _: rows.why_broken),
            ("bad_row", spread(_torn(rows, series[::width])), lambda _: "it has too few fields"),
            ("bad_time", spread(times.time == NO_TIME), lambda at: f"{when(at)} is not a time"),
            ("bad_time", spread(zoneless), unzoned),
            ("bad_time", spread(first == NO_TIME), lambda at: f"{zone} skips {when(at)}"),
            ("bad_time", spread(_unset(first)), lambda at: f"{when(at)} is from an unset clock"),
            ("no_station", series == NO_STATION, lambda _: "it names no station"),
            ("long_name", series == LONG_NAME, lambda _: f"a name is over {MAX_NAME} characters"),
            ("bad_value", bad_value, lambda at: f"{cell(None)(at)} is not a number"),
            ("out_of_range", np.isinf(value), lambda at: f"{cell(None)(at)} is infinite"),
        ]
        for reason, faulty, why in faults:
            if faulty.any() and (found := np.flatnonzero(faulty & kept)).size:
                kept[found] = False
                at = int(found[0])
                tally.leave_out(reason, found.size, f"{rows.lines[at // width]}: {why(at)}")

        samples = Samples(series, spread(first), value)
        good = samples if kept.all() else samples.take(kept)
        tally.earliest = int(good.time.min(initial=tally.earliest))
        tally.latest = int(good.time.max(initial=tally.latest))
        tally.local |= not columns.zone and bool(times.local.any())
        if second is not first:
            tally.rising += int(np.sign(np.diff(good.time)).sum())
            if (twice := kept & spread(first != second)).any():
                held = samples.take(twice)._asdict() | {"second": spread(second)[twice]}
                self._repeated[tally].append(pl.DataFrame(held).rename({"time": "first"}))
                good = samples.take(kept & ~twice)
        self._earliest = int(good.time.min(initial=self._earliest))
        self._keep(good)

    def add_decoded(self, decoded: Decoded, tally: Tally) -> None:
        samples = Samples(self.series.of_groups(decoded.groups), decoded.time, decoded.value)
        tally.read += len(decoded) + len(decoded.rejects)
        for reject in decoded.rejects:
            tally.leave_out(reject.reason, 1, f"{reject.record}: {reject.detail}")
        if (infinite := np.isinf(samples.value)).any():
            first = decoded.record[infinite][0]
            tally.leave_out("out_of_range", int(infinite.sum()), f"{first}: a value is infinite")
            samples = samples.take(~infinite)
        self._keep(samples)

    def settle(self) -> None:
        """Once every table is read: places the samples of hours that came twice."""
        if not self._repeated:
            return
        tables = [
            (pl.concat(parts).reverse() if tally.rising < 0 else pl.concat(parts)).with_columns(
                table=table
            )
            for table, (tally, parts) in enumerate(self._repeated.items())
        ]
        start = NO_TIME if self._earliest == _NEVER else self._earliest
        rows = pl.concat(tables).with_columns(opens=pl.col("first") < start)
        placed = rows.with_columns(time=settle_repeated_hour(rows)).drop_nulls("time")
        self.rejected["ambiguous_time"] += rows.height - placed.height
        self._keep(Samples(*(placed[name].to_numpy() for name in Samples._fields)))

    def _instants(
        self, times: Times, cells: pl.DataFrame, columns: Columns
    ) -> tuple[Ints, Ints, Bools]:
        zone = self._settings.zone
        if not columns.zone:
            return *instants(times, zone), np.zeros(cells.height, bool)
        given = "timezone" in self._settings.model_fields_set
        return zoned_instants(times, cells[columns.zone], zone if given else None)

    def _rows_of_data(
        self, rows: Rows, times: Times, columns: Columns, station: str, tally: Tally
    ) -> tuple[Bools, str | pl.Series]:
        """Which rows are data; and `station` or, where sections name them, each row's."""
        timeless = np.flatnonzero(times.time == NO_TIME)
        non_data, headers = find_non_data_rows(rows, timeless, columns)
        data = np.ones(rows.cells.height, bool)
        data[non_data] = False
        if columns.stations:
            return data, station
        tally.sections = tally.sections or Sections(station, rows.titles)
        stations, titles = tally.sections.split(rows, timeless, headers)
        if stations is not None and self._settings.wide == "stations":
            raise InputError("has a section for each station; read it with --wide kpis")
        return data & ~titles, station if stations is None else stations

    def _keep(self, samples: Samples) -> None:
        if self._settings.since or self._settings.until:
            wanted = (samples.time >= self._since) & (samples.time < self._until)
            self.rejected["outside_period"] += int(np.count_nonzero(~wanted))
            samples = samples.take(wanted)
        if len(self._counts) < len(self.series.keys):
            self._counts = np.append(self._counts, np.zeros(len(self.series.keys), np.int64))
        np.add.at(self._counts, samples.series, 1)
        self.samples.add(samples)


def _torn(rows: Rows, series: NDArray[np.int32]) -> Bools:
    """Short rows that alone name a series, where others recur: the name is cut off, or a value."""
    if rows.short is None or not rows.short.any():
        return np.zeros(len(series), bool)
    _, places, counts = np.unique(series, return_inverse=True, return_counts=True)
    torn: Bools = rows.short & (counts[places] == 1) & (len(series) > 2 * len(counts))
    return torn


def _unset(time: Ints) -> Bools:
    """Times in 1970 among modern ones. They would set a series' grid, and stall a paced replay."""
    early = time < _UNSET_CLOCK
    if early.any() and np.count_nonzero(time > _SET_CLOCK) * 2 <= np.count_nonzero(time != NO_TIME):
        early[:] = False
    return early
