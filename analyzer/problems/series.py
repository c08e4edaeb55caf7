"""What the stage knows of every series, and the one pass over each slot's rows."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import compress
from math import exp
from sys import intern
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.silence import SPARE_STEPS
from gafcast.analyzer.problems import pools, tuning
from gafcast.analyzer.problems.cases import PooledLoss
from gafcast.analyzer.problems.digest import RATIO_UNITS, UNKNOWN, WEIGHT_UNITS
from gafcast.analyzer.problems.kpis import role_of
from gafcast.analyzer.problems.pools import MOST_RATIO, POOL
from gafcast.analyzer.problems.records import NETWORK, Group, Inventory
from gafcast.models.runtime.arrays import Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine

SERIES = fields(
    last="u4",  # the slot of its latest row; 0 before the first
    counted="u4",  # the same, of those with a ratio
    partition="i4",
    low="i4",  # samples for which it has been far under its usual level
    low_sum="i4",  # of their ratios
    patience="u1",
    traffic="?",
    silent="?",  # as this stage found
)
PARTITION = fields(
    series="i4",
    heard="i4",  # of those, in this slot
    last="u4",  # the latest slot in which any partition had a row
    resumed="u4",  # the latest such slot after a pause
    known="u4",  # up to which it has said all that it has to say
    lateness="u4",  # slots
    due="u4",  # the next slot in which a series of it may fall silent
)
FINDING = fields(slot="u4", what="i4", subject="i4", size="i4", count="i4", share="f4", usual="f8")
_COLLAPSED = tuning.SLEEPING_SHARE * RATIO_UNITS
_STEADY = WEIGHT_UNITS / tuning.POOL_STEADY_NOISE**2


class Found(IntEnum):
    NEW = 0  # series
    ASLEEP = 1
    SILENT = 2
    BACK = 3
    LOSS = 4  # of a pool


class SlotArrays(NamedTuple):
    series: Records
    memberships: Ints  # [series, labels]: its pools, or 0; the network's comes first
    pools: Records  # the first is a spare, which stands for none
    partitions: Records
    margin: float  # of the pools' limits


PoolKey: TypeAlias = tuple[Group, str]  # and the KPI


class AllSeries:
    def __init__(self, inventory: Inventory, step: int, warnings_per_week: float) -> None:
        self._step = step
        self.stations: list[str] = []
        self.kpis: list[str] = []
        self._numbers: dict[str, dict[str, int]] = {}
        self._pool_keys: list[PoolKey] = [(NETWORK, "")]
        self._pool_numbers: dict[PoolKey, int] = {}
        self.tables = SlotArrays(
            np.zeros(0, SERIES),
            np.zeros((0, 1), np.int32),
            np.zeros(1, POOL),
            np.zeros(0, PARTITION),
            float(pools.margin_for(warnings_per_week)),
        )
        self.use_inventory(inventory)

    def use_inventory(self, inventory: Inventory) -> None:
        """A pool keeps what it has learned for as long as it keeps its name."""
        sizes: dict[Group, int] = {}
        for labels in inventory.values():
            for group in labels.items():
                sizes[group] = sizes.get(group, 0) + 1
        # A group of every station would only repeat the network's pool.
        self._pooled = {g for g, n in sizes.items() if tuning.POOL_STATIONS <= n < len(inventory)}
        self._inventory, self._rows = inventory, dict[tuple[tuple[Group, ...], str], list[int]]()
        shape = len(self.tables.series), 1 + len({label for label, _ in self._pooled})
        self.tables = self.tables._replace(memberships=np.zeros(shape, np.int32))
        self._join_pools(0)

    def number(self, station: str, kpi: str) -> int | None:
        return self._numbers.get(station, {}).get(kpi)

    def admit(self, stations: Sequence[str], kpis: Sequence[str]) -> list[int]:
        known, numbers = len(self.stations), []
        for station, kpi in zip(stations, kpis, strict=True):
            station, kpi = intern(station), intern(kpi)  # each digest brings its own copies
            own = self._numbers.setdefault(station, {})
            number = own.get(kpi)
            if number is None:
                number = own[kpi] = len(self.stations)
                self.stations.append(station)
                self.kpis.append(kpi)
            numbers.append(number)
        if len(self.stations) > known:
            self._make_room(series=len(self.stations), memberships=len(self.stations))
            self._join_pools(known)
            traffic = [role_of(kpi) == "traffic" for kpi in self.kpis[known:]]
            self.tables.series["traffic"][known : len(self.kpis)] = traffic
        return numbers

    def partitions(self, count: int) -> Records:
        self._make_room(partitions=count)
        return self.tables.partitions

    def scan(self, rows: Records) -> Iterator[tuple[Any, ...]]:
        """Rows in order of slot, each slot whole. Gives what was found, as tuples of FINDING."""
        start, room = 0, 3 * len(self.tables.series) + len(self.tables.pools) + 4096
        found, touched = np.empty(room, FINDING), np.empty(len(self.tables.pools), np.int32)
        while start < len(rows):
            start, count = _scan(rows, start, self.tables, self._step, touched, found)
            yield from found[:count].tolist()

    def loss(self, finding: tuple[Any, ...]) -> PooledLoss:
        slot, _, pool, size, count, share, usual = finding
        group, kpi = self._pool_keys[pool]
        if size < 0:
            ending = "recovered" if size == pools.RECOVERED else "new_normal"
            return PooledLoss(group, kpi, 0, 0, 0, 0, ending)  # type: ignore[arg-type]
        usual = float(np.float32(usual))  # its last digits depend on the order of the rows
        return PooledLoss(group, kpi, (slot - size + 1) * self._step, share, usual, count)

    def forget(self, gone: Ints) -> Ints:
        """Returns each series' new number, or -1."""
        kept = np.ones(len(self.stations), np.bool_)
        kept[gone] = False
        facts, arrays = self.dump()
        facts["stations"] = list(compress(self.stations, kept))
        facts["kpis"] = list(compress(self.kpis, kept))
        self.restore(facts, arrays | {"series": arrays["series"][kept]})
        return np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {"stations": self.stations, "kpis": self.kpis, "pools": self._pool_keys}
        return facts, {
            "series": self.tables.series[: len(self.stations)],
            "pools": self.tables.pools[: len(self._pool_keys)],
            "partitions": self.tables.partitions,
        }

    def restore(self, facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self._pool_keys = [((label, value), kpi) for (label, value), kpi in facts["pools"]]
        self._pool_numbers = {key: number for number, key in enumerate(self._pool_keys) if number}
        self.stations, self.kpis, self._numbers = [], [], {}
        self.tables = self.tables._replace(
            series=arrays["series"].astype(SERIES),
            pools=arrays["pools"].astype(POOL),
            partitions=arrays["partitions"].astype(PARTITION),
        )
        self.admit(facts["stations"], facts["kpis"])

    def _join_pools(self, first: int) -> None:
        rows, previous = [], None
        groups: tuple[Group, ...] = ()
        for station, kpi in zip(self.stations[first:], self.kpis[first:], strict=True):
            if station != previous:
                labels, previous = self._inventory.get(station, {}), station
                groups = (NETWORK, *(group for group in labels.items() if group in self._pooled))
            rows.append(self._rows.get((groups, kpi)) or self._pools_of(groups, kpi))
        if rows:
            self.tables.memberships[first : len(self.stations)] = rows

    def _pools_of(self, groups: tuple[Group, ...], kpi: str) -> list[int]:
        row = [0] * self.tables.memberships.shape[1]
        for at, group in enumerate(groups):
            row[at] = self._pool_numbers.setdefault((group, kpi), len(self._pool_keys))
            if row[at] == len(self._pool_keys):
                self._pool_keys.append((group, kpi))
                self._make_room(pools=len(self._pool_keys))
                self.tables.pools["network"][row[at]] = row[0]
        self._rows[groups, kpi] = row
        return row

    def _make_room(self, **needed: int) -> None:
        for name, length in needed.items():
            old = getattr(self.tables, name)
            if length > len(old):
                new: Any = np.zeros((max(length, len(old) * 3 // 2), *old.shape[1:]), old.dtype)
                new[: len(old)] = old
                self.tables = self.tables._replace(**{name: new})


@compiled
def _scan(
    rows: Records, start: int, tables: SlotArrays, step: int, touched: Ints, found: Records
) -> tuple[int, int]:
    """Whole slots, for as long as `found` has room for one. Returns the next row, and the count."""
    count = 0
    sleep = max(tuning.SLEEPING_SAMPLES, -(-tuning.SLEEPING_TIME // step))
    while start < len(rows) and count + 3 * len(tables.series) + len(tables.pools) <= len(found):
        slot, stop, used = rows[start].slot, start, 0
        while stop < len(rows) and rows[stop].slot == slot:
            row, stop = rows[stop], stop + 1
            state = tables.series[row.series]
            if state.counted == slot:  # a repeat, or a series that is faster than the network
                row.ratio = UNKNOWN
                continue
            if not state.last or state.silent:
                count = _note(
                    found, count, slot, Found.BACK if state.last else Found.NEW, row.series
                )
            state.last, state.patience, state.silent = slot, row.patience, False
            tables.partitions[state.partition].heard += 1
            if row.ratio >= UNKNOWN:
                continue
            state.counted = slot
            if (
                _is_low(state, row.ratio)
                and state.traffic
                and state.low >= sleep
                and _is_sure(state, row)
            ):
                count = _note(found, count, slot, Found.ASLEEP, row.series)
            if (
                row.ratio < _COLLAPSED and row.weight > _STEADY
            ):  # an incident, and no part of a pool
                row.ratio = UNKNOWN
                continue
            for label in range(tables.memberships.shape[1]):
                number = tables.memberships[row.series, label]
                if number:
                    pool = tables.pools[number]
                    if not pool.count:
                        touched[used], used = number, used + 1
                    pool.count += 1
                    pool.weight += row.weight
                    pool.weighted += row.weight * min(row.ratio, MOST_RATIO)
        count = _judge_pools(rows[start:stop], tables, touched[:used], step, found, count)
        for partition in range(len(tables.partitions)):
            count = _judge_silence(tables, partition, slot, found, count)
        start = stop
    return start, count


@subroutine
def _note(found: Records, count: int, slot: int, what: Found, subject: int) -> int:
    finding = found[count]
    finding.slot, finding.what, finding.subject = slot, what.value, subject
    finding.size = finding.count = 0
    finding.share = finding.usual = 0
    return count + 1


@subroutine
def _is_low(state: Record, ratio: int) -> bool:
    """On average since it fell, so that one burst does not start the hour again."""
    limit = tuning.SLEEPING_SHARE * RATIO_UNITS
    total = (state.low_sum if state.low else 0) + np.int64(ratio)
    low = total < limit * (state.low + 1) and ratio < 2.5 * limit
    state.low, state.low_sum = (state.low + 1, total) if low else (0, 0)
    return bool(low)


@subroutine
def _is_sure(state: Record, row: Record) -> bool:
    """Bursty traffic is under a fifth now and then by chance. A zero is an outage's business."""
    evidence = state.low * row.weight / WEIGHT_UNITS
    sure = evidence >= tuning.SLEEPING_EVIDENCE or state.low >= tuning.SLEEPING_SURE
    return bool(sure and row.ratio > 0)


@subroutine
def _judge_pools(
    rows: Records, tables: SlotArrays, touched: Ints, step: int, found: Records, count: int
) -> int:
    slot, first = rows[0].slot, count
    for number in touched:
        pool = tables.pools[number]
        if pool.count >= tuning.POOL_STATIONS:
            verdict = pools.judge(pool, tables.pools[pool.network], slot, step, tables.margin)
            if verdict != pools.NOTHING:
                count = _note(found, count, slot, Found.LOSS, number)
                found[count - 1].size, found[count - 1].share = verdict, 1 - exp(-pool.loss)
                pool.finding = count if verdict > 0 else 0
    if count > first:
        count = _confirm(rows, tables, found, first, count)
    for number in touched:
        pool = tables.pools[number]
        pool.count = pool.weight = pool.weighted = pool.finding = 0
    return count


@subroutine
def _confirm(rows: Records, tables: SlotArrays, found: Records, first: int, count: int) -> int:
    """Keep the new losses that many of their pools' stations share."""
    for row in rows:
        for label in range(tables.memberships.shape[1] if row.ratio < UNKNOWN else 0):
            pool = tables.pools[tables.memberships[row.series, label]]
            if pool.finding:
                finding = found[pool.finding - 1]
                before = pool.weighted / pool.weight * exp(pool.loss / 2)  # halfway back to it
                finding.count += row.ratio < min(before, RATIO_UNITS * exp(pool.own))
                finding.usual += row.usual
    kept = first
    for at in range(first, count):
        finding = found[at]
        pool = tables.pools[finding.subject]
        if finding.size < 0 or finding.count >= tuning.POOL_BREADTH * pool.count:
            if finding.size > 0:
                pool.opened, finding.count = finding.slot, pool.count
            found[kept], kept = finding, kept + 1
    return kept


@subroutine
def _judge_silence(tables: SlotArrays, number: int, slot: int, found: Records, count: int) -> int:
    """When most of a partition's series stop, its clock stands, and it may not see that itself."""
    partition = tables.partitions[number]
    standing, partition.heard = 2 * partition.heard <= partition.series, 0
    partition.resumed = slot if slot > partition.last + 1 else partition.resumed
    partition.last = slot
    if not standing:
        partition.due = 0
    if not (standing and len(tables.partitions) > 1 and partition.due <= slot <= partition.known):
        return count
    partition.due = slot + SPARE_STEPS  # no series has less patience
    for series in range(len(tables.series)):
        state = tables.series[series]
        if state.partition == number and state.last and state.patience and not state.silent:
            due = max(state.last, partition.resumed - 1) + state.patience + partition.lateness
            if due <= slot:
                state.silent = True
                count = _note(found, count, slot, Found.SILENT, series)
                found[count - 1].size = slot - state.last
            else:
                partition.due = min(partition.due, due)
    return count
