"""The live page, as the daemon sees it: an observer with routes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.routing import Route

from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.web import evidence
from gafcast.daemon.web.page.api import Api
from gafcast.daemon.web.page.archive import Archive, IncidentRecord
from gafcast.daemon.web.page.history import HistoryRings
from gafcast.daemon.web.page.incident_index import MOST_CLOSED, IncidentIndex
from gafcast.daemon.web.page.local_api import LocalApi
from gafcast.daemon.web.page.peers import Peers
from gafcast.daemon.web.page.routes import routes
from gafcast.daemon.web.timeline import entries_of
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
        inventory: Mapping[str, Mapping[str, str]],
        watched: Callable[[str], object] = lambda station: False,
    ) -> None:
        self._peers = Peers(peers)
        self._scratch = None
        if state is None:
            self._scratch = TemporaryDirectory(prefix="gafcast-", ignore_cleanup_errors=True)
            state = Path(self._scratch.name)
        self._history = HistoryRings(history_series, watched)
        self._index = IncidentIndex()
        self._archive = Archive(state / "evidence", MOST_CLOSED, self._index.recall)
        self._local = LocalApi(self._history, self._index, self._archive, inventory)

    def routes(self) -> list[Route]:
        return routes(Api(self._local), self._peers)

    def attach(self, shard: Shard) -> None:
        self._history.attach(shard)
        self._index.add(shard.partition, shard.engine.view.incidents())
        self._local.shards = (*self._local.shards, shard)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        self._history.add(shard, entries_of(samples, output), output.events)
        if output.events:
            self._index.add(shard.partition, output.events)
            self._archive.add(_records(shard, output))

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        self._history.forget(shard, series)
        self._index.add(shard.partition, events)
        self._archive.add(IncidentRecord([event], None) for event in events)

    def detach(self, shard: Shard) -> None:
        self._local.shards = tuple(other for other in self._local.shards if other is not shard)
        self._history.detach(shard)
        self._index.detach(shard.partition)

    def close(self) -> None:
        self._archive.close()
        if self._scratch:
            self._scratch.cleanup()


def _records(shard: Shard, output: Output) -> Iterator[IncidentRecord]:
    for event in output.events:
        facts = evidence.opening(shard.engine.view, output, event)
        yield IncidentRecord([event], evidence.pack(facts) if facts else None)
