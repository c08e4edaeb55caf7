"""All that one worker's page remembers. The observer writes it, and the API reads it."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.engine.observer import Shard
from gafcast.daemon.web.evidence import IncidentRecord
from gafcast.daemon.web.incidents import overview
from gafcast.daemon.web.page import incident_index, problem_index
from gafcast.daemon.web.page.archive import Archive
from gafcast.daemon.web.page.feed_clock import FeedClock
from gafcast.daemon.web.page.history import HistoryRings
from gafcast.daemon.web.problems import ProblemRecord
from gafcast.daemon.web.search import column_terms, inventory_terms, searched
from gafcast.daemon.web.timeline import shadow_window_entries, window_entries

SPIKE_SHARE = 1 / 8  # of the room that other incidents have; apart, so that they evict no outage


class Memory:
    def __init__(
        self,
        folder: Path,
        history_series: int,
        watched: Callable[[str], object],
        inventory: Inventory,
    ) -> None:
        # These two are replaced whole, so that readers need no lock.
        self.shards: tuple[Shard, ...] = ()
        self.inventory = inventory
        self.clock = FeedClock()
        self.history = HistoryRings(history_series, watched, window_entries)
        self.shadow_history = HistoryRings(history_series, watched, shadow_window_entries)
        self.incidents = incident_index.IncidentIndex()
        self.problems = problem_index.ProblemIndex()
        self.incident_archive = Archive(
            folder, IncidentRecord, incident_index.MOST_CLOSED, self._recall
        )
        self.spike_archive = Archive(
            folder / "spikes", IncidentRecord, incident_index.MOST_SPIKES, self._recall, SPIKE_SHARE
        )
        self.problem_archive = Archive(
            folder / "problems", ProblemRecord, problem_index.MOST_CLOSED, self.problems.recall
        )
        self.archives = self.problem_archive, self.incident_archive, self.spike_archive
        self._label_terms: tuple[Inventory, pl.DataFrame] | None = None

    def histories(self, shard: Shard) -> list[HistoryRings]:
        return [self.history, self.shadow_history][: 2 if shard.engine.settings.shadow else 1]

    def labels_of(self, station: str) -> dict[str, str]:
        return dict(self.inventory.get(station, {}))

    def searched(self, table: pl.DataFrame, query: str, *columns: str) -> pl.DataFrame:
        """By each row's station, its labels, and these other columns."""
        if not query:
            return table.with_columns(exactness=0)
        inventory, built = self.inventory, self._label_terms
        if built is None or built[0] is not inventory:  # the first search since a reload
            built = self._label_terms = inventory, inventory_terms(inventory)
        stations = pl.concat([column_terms(table["station"]), built[1]])
        others = {name: column_terms(table[name]) for name in columns}
        return searched(table, query, station=stations, **others)

    def add_incidents(self, partition: int, records: list[IncidentRecord]) -> None:
        """Each holds one event."""
        self.incidents.add(partition, (record.events[0] for record in records))
        self.incident_archive.add(one for one in records if one.events[0].kind != "spike")
        self.spike_archive.add(one for one in records if one.events[0].kind == "spike")

    def close(self) -> None:
        for archive in self.archives:
            archive.close()

    def _recall(self, records: Iterable[IncidentRecord]) -> None:
        self.incidents.recall(overview(record.events) for record in records)
