"""Says in the daemon's log what kind each KPI has been taken for, once."""

import logging

import numpy as np

from gafcast.analyzer.kinds import KINDS
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.observer import Observer, Shard
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.outputs.destinations import Destinations
from gafcast.models.runtime.arrays import Ints

log = logging.getLogger(__name__)

MOST_SAID = 1000  # lines; a feed with more KPIs than that has their names wrong


def open_kind_log(to: Destinations) -> Observer | None:
    """A replay has its summary for this."""
    return KindLog() if to.sender else None


class KindLog(Observer):
    def __init__(self) -> None:
        self._said: set[tuple[str, int]] = set()
        self._known: dict[Shard, Ints] = {}  # each series' kind; a volume needs no word

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        records, known = output.forecasts.records, self._known.get(shard, np.zeros(0, np.uint8))
        if (missing := shard.engine.view.capacity - len(known)) > 0:
            known = self._known[shard] = np.pad(known, (0, missing))
        changed = records.compress(records["kind"] != known.take(records["series"]))
        known[changed["series"]] = changed["kind"]
        for series, kind in changed[["series", "kind"]].tolist():
            station, kpi = shard.engine.view.key(series)
            if (kpi, kind) not in self._said and len(self._said) < MOST_SAID:
                self._said.add((kpi, kind))
                message = "The kind of %r is taken to be %s, first at %r. --kind overrides that."
                log.info(message, kpi, KINDS[kind], station, extra={"kind": (kpi, kind)})

    def detach(self, shard: Shard) -> None:
        self._known.pop(shard, None)
