"""Turns rows into samples. Every value becomes a sample or is counted under one reason."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.daemon.engine.samples import Samples, SeriesKey
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.traces import names
from gafcast.daemon.traces.clock import as_headed, instants, parse_time, settle_repeated_hour
from gafcast.daemon.traces.layout import Layout
from gafcast.daemon.traces.sections import Sections
from gafcast.daemon.traces.sorter import Sorter
from gafcast.daemon.traces.spellings import Spellings
from gafcast.daemon.traces.table import Rows, as_text, distinct, quoted, simplified, tidied
from gafcast.daemon.traces.times import NO_TIME, Times
from gafcast.daemon.traces.zones import zoned_instants
from gafcast.models.arrays import Bools, Ints
from gafcast.models.stage import DAY

MAX_NAME = 256  # characters of a station's or a KPI's name
MAX_SERIES = 5_000_000  # past this, the station column is surely a row number

_NO_STATION, _LONG_NAME = -1, -2  # in place of a series
_UNSET_CLOCK, _SET_CLOCK = 366 * DAY, 10_957 * DAY  # ms: the end of 1970, the start of 2000


@dataclass(eq=False)
class Tally:
    """What became of one table's values."""

    read: int = 0
    bad: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # the first of each reason
    earliest: int = np.iinfo(np.int64).max
    latest: int = NO_TIME
    local: bool = False  # some times state no zone
    rising: int = 0  # rows later than the one before, less rows earlier
    sections: Sections | None = None


class Collector:
    def __init__(self, settings: TraceSettings) -> None:
        self._settings = settings
        self._since = parse_time(settings.since, settings, "--from") if settings.since else None
        self._until = parse_time(settings.until, settings, "--until") if settings.until else None
        if self._since is not None and self._until is not None and self._since >= self._until:
            raise InputError("--from must be before --until")
        self.samples = Sorter("time")
        self.series: dict[SeriesKey, int] = {}
        self.totals: set[str] = set()  # stations that a row calls Total or the like
        self.counts = np.zeros(0, np.int64)
        self.rejected: Counter[str] = Counter()
        self._earliest: int | None = None  # outside repeated hours
        self._repeated: dict[Tally, list[pl.DataFrame]] = defaultdict(list)

    def add(
        self, rows: Rows, layout: Layout, spellings: Spellings, station: str, tally: Tally
    ) -> None:
        """`station` serves if no column names one."""
        width = len(layout.values)
        times = as_headed(spellings.times(rows), layout.timing.columns, self._settings.zone)
        first, second, zoneless = self._instants(times, rows.cells, layout)
        value, bad_value, _ = spellings.numbers(rows)

        def spread(of_rows: NDArray[Any]) -> NDArray[Any]:
            return np.repeat(of_rows, width) if width > 1 else of_rows

        def cell(column: str | None) -> Callable[[int], str]:
            columns = list(layout.values.values())
            return lambda at: quoted(rows.cells[column or columns[at % width]][at // width])

        timeless = np.flatnonzero(times.time == NO_TIME)
        kept, headers = np.ones(len(first), bool), timeless
        if timeless.size:
            cells = rows.cells[timeless]
            headers = timeless[_headers(cells, rows.lines[timeless], layout)]
            blank = cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
            kept[timeless] = ~_is_furniture(cells, layout) | (blank & rows.broken[timeless])
        named, naming = rows.cells, layout
        if not layout.stations:
            tally.sections = tally.sections or Sections(station, rows.titles)
            stations, titles = tally.sections.split(rows, timeless, headers)
            kept &= ~titles
            if stations is not None:  # no heading is blank, so this one is free
                named, naming = named.hstack([stations.alias(" ")]), layout._replace(stations=[" "])
                if self._settings.wide == "stations":
                    raise InputError("has a section for each station; read it with --wide kpis")
        series = self._series_of(named, naming, station)
        kept = spread(kept)
        tally.read += int(np.count_nonzero(kept))

        def when(at: int) -> str:
            return quoted(layout.timing.of(rows.cells[at // width])[0])

        def unzoned(at: int) -> str:
            return (
                f"{cell(layout.zone)(at)} is not a known time zone; write it as +01:00 or "
                "Europe/Madrid, or pass --timezone"
            )

        zone = "its zone" if layout.zone else self._settings.timezone
        faults: list[tuple[str, Bools, Callable[[int], str]]] = [
            ("bad_row", spread(rows.broken), lambda _: "it does not split into the table's fields"),
            ("bad_row", spread(_torn(rows, series[::width])), lambda _: "it has too few fields"),
            ("bad_time", spread(times.time == NO_TIME), lambda at: f"{when(at)} is not a time"),
            ("bad_time", spread(zoneless), unzoned),
            ("bad_time", spread(first == NO_TIME), lambda at: f"{zone} skips {when(at)}"),
            ("bad_time", spread(_unset(first)), lambda at: f"{when(at)} is from an unset clock"),
            ("no_station", series == _NO_STATION, lambda _: "it names no station"),
            ("long_name", series == _LONG_NAME, lambda _: f"a name is over {MAX_NAME} characters"),
            ("bad_value", bad_value, lambda at: f"{cell(None)(at)} is not a number"),
            ("out_of_range", np.isinf(value), lambda at: f"{cell(None)(at)} is infinite"),
        ]
        for reason, faulty, why in faults:
            if faulty.any() and (found := np.flatnonzero(faulty & kept)).size:
                kept[found] = False
                tally.bad[reason] += found.size
                at = int(found[0])
                tally.examples.setdefault(reason, f"{rows.lines[at // width]}: {why(at)}")

        samples = Samples(series, spread(first), value)
        good = samples if kept.all() else samples.take(kept)
        tally.earliest = int(good.time.min(initial=tally.earliest))
        tally.latest = int(good.time.max(initial=tally.latest))
        tally.local |= not layout.zone and bool(times.local.any())
        if second is not first:
            tally.rising += int(np.sign(np.diff(good.time)).sum())
            if (twice := kept & spread(first != second)).any():
                held = samples.take(twice)._asdict() | {"second": spread(second)[twice]}
                self._repeated[tally].append(pl.DataFrame(held).rename({"time": "first"}))
                good = samples.take(kept & ~twice)
        if len(good.time):
            self._earliest = int(good.time.min(initial=self._earliest or good.time[0]))
        self._keep(good)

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
        start = NO_TIME if self._earliest is None else self._earliest
        rows = pl.concat(tables).with_columns(opens=pl.col("first") < start)
        placed = rows.with_columns(time=settle_repeated_hour(rows)).drop_nulls("time")
        self.rejected["ambiguous_time"] += rows.height - placed.height
        self._keep(Samples(*(placed[name].to_numpy() for name in Samples._fields)))

    def _instants(
        self, times: Times, cells: pl.DataFrame, layout: Layout
    ) -> tuple[Ints, Ints, Bools]:
        zone = self._settings.zone
        if not layout.zone:
            return *instants(times, zone), np.zeros(cells.height, bool)
        given = "timezone" in self._settings.model_fields_set
        return zoned_instants(times, cells[layout.zone], zone if given else None)

    def _series_of(self, cells: pl.DataFrame, layout: Layout, station: str) -> NDArray[np.int32]:
        """Of every value, row by row."""
        naming = [cells[column] for column in [*layout.stations, layout.kpi] if column]
        firsts, places = distinct(*naming) if naming else ([0], np.zeros(cells.height, np.int32))
        found = [tidied(column.gather(firsts)) for column in naming]
        keys = _keys(found, layout, station, self._settings.wide == "stations")
        self.totals.update(keys.filter("total")["station"])
        sound = keys.filter(pl.col("fault") == 0)
        pairs = zip(sound["station"].to_list(), sound["kpi"].to_list(), strict=True)
        numbers = keys["fault"].to_numpy().astype(np.int32)
        numbers[numbers == 0] = [self.series.setdefault(key, len(self.series)) for key in pairs]
        if len(self.series) > MAX_SERIES:
            raise InputError(f"has over {MAX_SERIES:,} series; check --station-field")
        return numbers.reshape(len(firsts), -1).take(places, axis=0).ravel()

    def _keep(self, samples: Samples) -> None:
        if self._since is not None or self._until is not None:
            wanted = samples.time >= (NO_TIME if self._since is None else self._since)
            if self._until is not None:
                wanted &= samples.time < self._until
            self.rejected["outside_period"] += int(np.count_nonzero(~wanted))
            samples = samples.take(wanted)
        counts = np.bincount(samples.series, minlength=len(self.series))
        counts[: len(self.counts)] += self.counts
        self.counts = counts
        self.samples.add(samples)


def _keys(found: list[pl.Series], layout: Layout, station: str, wide: bool) -> pl.DataFrame:
    """The series of each value column, row by row.

    `found` holds the station columns and then the KPI column. In a `wide` table the value columns
    are stations.
    """
    parts = [pl.col(str(place)) for place in range(len(layout.stations))]
    kpi, column = pl.col(str(len(parts))) if layout.kpi else pl.lit(""), pl.col("column")
    keys = pl.DataFrame({"column": list(layout.values)})
    if found:
        rows = pl.DataFrame({str(place): cells for place, cells in enumerate(found)})
        keys = rows.join(keys, how="cross", maintain_order="left_right")
    if wide:
        name, unnamed = pl.concat_str(*parts, column, separator="/"), pl.lit("value")
    else:
        name, unnamed = pl.concat_str(parts or pl.lit(station), separator="/"), column
    named = kpi + "/" + column if len(layout.values) > 1 and not wide else kpi
    keys = keys.select(
        station=name,
        kpi=pl.when(kpi == "").then(unnamed).otherwise(named),
        total=pl.any_horizontal(False, *(part.str.contains(names.TIMED_TOTAL) for part in parts)),
        blank=pl.any_horizontal(False, *(part == "" for part in parts)),
    )
    long = pl.any_horizontal(pl.col("station", "kpi").str.len_chars() > MAX_NAME)
    fault = pl.when("blank").then(_NO_STATION).when(long).then(_LONG_NAME).otherwise(0)
    return keys.with_columns(fault=fault)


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


def _headers(cells: pl.DataFrame, lines: Ints, layout: Layout) -> Ints:
    """Files joined end to end repeat the header. If it differs, the columns below have moved."""
    used = [*layout.timing.columns, *layout.stations, *layout.values.values()]
    names_time = pl.all().cast(pl.String).str.strip_chars().str.to_lowercase() == used[0].lower()
    places = np.flatnonzero(cells.select(pl.any_horizontal(names_time)).to_series().to_numpy())
    for place in places.tolist():
        row = cells.row(place, named=True)
        if any(simplified(str(row[name] or "")) not in simplified(name) for name in used):
            raise InputError(f"line {lines[place]} starts a table with other columns; split it")
    return places


def _is_furniture(cells: pl.DataFrame, layout: Layout) -> Bools:
    """Among rows with no time: those that are blank, totals, units, headers again or footers."""
    text = pl.DataFrame([as_text(column).str.strip_chars().fill_null("") for column in cells])
    values = pl.col(list(layout.values.values()))
    number = r"^[-+]?[\d.,]*\d[\d.,\s]*([eE][-+]?\d+)?%?$"
    time = pl.col(layout.timing.date)
    totals = pl.any_horizontal(pl.all().str.contains(names.TOTAL))
    total = time.str.contains(names.TOTAL) | (totals & time.str.contains(r"^\W*$"))
    worded = ~time.str.contains(r"^\d")
    found = text.select(total | (worded & ~pl.any_horizontal(values.str.contains(number))))
    return found.to_series().to_numpy()
