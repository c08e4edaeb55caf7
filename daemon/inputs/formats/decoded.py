"""The samples and rejects that some messages gave."""

from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.inputs.formats import plain

# Each counter starts at 0, so that Prometheus sees its first rise.
REASONS = (
    *("tombstone", "too_large", "bad_json", "too_deep", "not_an_object", "bad_message"),
    *("no_schema", "no_key", "no_station", "bad_station", "bad_kpi", "name_too_long"),
    *("bad_time", "future", "no_value", "bad_value"),
)

Row = tuple[int, SeriesKey, float, int]  # time, series, value, and its record's place


class Group(msgspec.Struct, gc=False):
    """One station's samples at one time. Groups of one layout share their `kpis`."""

    time: int
    station: str
    kpis: tuple[str, ...]
    cumulative: bool  # the format says that they are counters
    record: int  # its place among those decoded
    stamp: int = 0  # the record's timestamp, if it has one
    early: str = ""  # why the time seems to lie in the future, if it does
    format: str = "json"


class Reject(NamedTuple):
    record: int  # its place among those decoded
    reason: str
    detail: str
    key: SeriesKey | None = None
    time: int | None = None


class Decoded:
    """Records stay in order, and each one's groups are in time order.

    `value`, `keys` and the columns named as `Group`'s fields have an entry for each sample.
    """

    def __init__(self) -> None:
        self.records = 0  # that were read
        self.groups: list[Group] = []
        self.numbers = array("d")  # the groups' values, end to end
        self.rejects: list[Reject] = []
        self.horizons: dict[int, int] = {}  # by offset, where the wall clock ruled

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """Samples in each group."""
        return np.array([len(group.kpis) for group in self.groups], np.intp)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        return np.array(self.numbers, np.float64)

    @cached_property
    def time(self) -> NDArray[np.int64]:
        return np.array([group.time for group in self.groups], np.int64).repeat(self.sizes)

    @cached_property
    def record(self) -> NDArray[np.intp]:
        return np.array([group.record for group in self.groups], np.intp).repeat(self.sizes)

    @cached_property
    def cumulative(self) -> NDArray[np.bool_]:
        return np.array([group.cumulative for group in self.groups], bool).repeat(self.sizes)

    @cached_property
    def stamp(self) -> NDArray[np.int64]:
        return np.array([group.stamp for group in self.groups], np.int64).repeat(self.sizes)

    @cached_property
    def early(self) -> NDArray[np.bool_]:
        return np.array([bool(group.early) for group in self.groups], bool).repeat(self.sizes)

    @cached_property
    def keys(self) -> list[SeriesKey]:
        return [(group.station, kpi) for group in self.groups for kpi in group.kpis]

    @property
    def rows(self) -> list[Row]:
        columns = self.time.tolist(), self.keys, self.numbers, self.record.tolist()
        return list(zip(*columns, strict=True))

    def without_early(self) -> "Decoded":
        """With each sample that seems to lie in the future among the rejects."""
        if not any(group.early for group in self.groups):
            return self
        kept = Decoded()
        kept.groups = [group for group in self.groups if not group.early]
        kept.numbers = array("d", self.value[~self.early].tobytes())
        kept.records, kept.horizons = self.records, self.horizons
        kept.rejects = self.rejects + [
            Reject(group.record, "future", group.early, (group.station, kpi), group.time)
            for group in self.groups
            if group.early
            for kpi in group.kpis
        ]
        return kept

    def messages(self) -> Iterator[tuple[Group, bytes]]:
        """Each group as standard JSON, which is read the same whatever the options say."""
        end, largest = 0, np.finfo(np.float64).max
        values = self.value.clip(-largest, largest).tolist()  # JSON would make a gap of infinity
        for group in self.groups:
            start, end = end, end + len(group.kpis)
            named = zip(group.kpis, values[start:end], strict=True)
            yield group, plain.write(group.station, group.time, list(named), group.cumulative)

    def sort_from(self, first: int) -> None:
        """Puts the groups from this one on in time order."""
        groups = self.groups[first:]
        times = [group.time for group in groups]
        if times != sorted(times):
            each = np.repeat(times, [len(group.kpis) for group in groups])
            values = np.array(self.numbers[-len(each) :])[np.argsort(each, kind="stable")]
            self.numbers[-len(each) :] = array("d", values.tobytes())
            self.groups[first:] = sorted(groups, key=lambda group: group.time)
