"""The live page, as the daemon sees it: an observer with routes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.routing import Route

from gafcast.analyzer.problems.records import Inventory, ProblemUpdate
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.metrics.status import Status
from gafcast.daemon.web import evidence
from gafcast.daemon.web.evidence import IncidentRecord
from gafcast.daemon.web.page.api import Api
from gafcast.daemon.web.page.incident_index import NETWORK
from gafcast.daemon.web.page.memory import Memory
from gafcast.daemon.web.page.peers import Peers
from gafcast.daemon.web.page.routes import routes
from gafcast.daemon.web.problems import ProblemRecord
from gafcast.daemon.web.timeline import entries_of, shadow_entries_of
from gafcast.models.runtime.arrays import Ints


class Page(Observer):
    """Evidence is kept under `state` or, without one, in a folder that `close` removes.

    Past `history_series`, history goes to `watched` stations and then to series with incidents.
    """

    def __init__(
        self,
        state: Path | None,
        history_series: int,
        peers: Sequence[str],
        inventory: Inventory,
        watched: Callable[[str], object] = lambda station: False,
    ) -> None:
        self._peers = Peers(peers)
        self._scratch = None
        if state is None:
            self._scratch = TemporaryDirectory(prefix="gafcast-", ignore_cleanup_errors=True)
            state = Path(self._scratch.name)
        self._memory = Memory(state / "evidence", history_series, watched, inventory)

    def routes(self, status: Status) -> list[Route]:
        """`status` says whether what the page shows is live."""
        return routes(Api(self._memory, status), self._peers)

    def attach(self, shard: Shard) -> None:
        memory = self._memory
        for history in memory.histories(shard):
            history.attach(shard)
        memory.incidents.add(shard.partition, shard.engine.view.incidents())
        memory.shards = (*memory.shards, shard)
        memory.incident_archive.recall_again()
        memory.spike_archive.recall_again()

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        memory, entries = self._memory, entries_of(samples, output)
        memory.history.add(shard, entries, output.events)
        if shard.engine.settings.shadow:
            memory.shadow_history.add(shard, shadow_entries_of(samples, output), output.events)
        if len(entries):
            memory.clock.hear(int(entries["time"].max()))
        if output.events:
            memory.add_incidents(shard.partition, list(_with_evidence(shard, output)))

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        for history in self._memory.histories(shard):
            history.forget(shard, series)
        self._add_without_evidence(shard.partition, events)

    def detach(self, shard: Shard) -> None:
        memory = self._memory
        memory.shards = tuple(other for other in memory.shards if other is not shard)
        for history in memory.histories(shard):
            history.detach(shard)
        memory.incidents.detach(shard.partition)

    def attach_problems(self, active: Sequence[ProblemUpdate]) -> None:
        self._memory.problems.add(map(ProblemRecord.of, active))
        self._memory.problems.grouping = True
        self._memory.problem_archive.recall_again()

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        records = list(map(ProblemRecord.of, updates))
        self._memory.problems.add(records)
        self._memory.problem_archive.add(records)
        self._add_without_evidence(NETWORK, events)

    def detach_problems(self) -> None:
        self._memory.problems.detach()
        self._memory.incidents.detach(NETWORK)

    def use_inventory(self, inventory: Inventory) -> None:
        self._memory.inventory = inventory

    def close(self) -> None:
        self._memory.close()
        if self._scratch:
            self._scratch.cleanup()

    def _add_without_evidence(self, partition: int, events: Sequence[Event]) -> None:
        self._memory.add_incidents(partition, [IncidentRecord([event], None) for event in events])


def _with_evidence(shard: Shard, output: Output) -> Iterator[IncidentRecord]:
    for event in output.events:
        facts = evidence.opening(shard.engine.view, output, event)
        yield IncidentRecord([event], evidence.pack(facts) if facts else None)
