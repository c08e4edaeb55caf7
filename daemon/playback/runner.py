"""Runs an engine without Kafka, and shows each step to the observers."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from gafcast import InputError
from gafcast.analyzer.detect.notices import Severity
from gafcast.daemon.engine.batch import Map
from gafcast.daemon.engine.engine import BLOCK_VALUES, Engine, Output
from gafcast.daemon.engine.observer import Observer, Observers, Shard
from gafcast.daemon.engine.samples import Samples, SampleStatus, SeriesKey
from gafcast.daemon.inputs.cadence import MOST_SERIES, Cadence
from gafcast.daemon.network import LocalNetwork, NetworkOutput
from gafcast.daemon.settings.base import spell
from gafcast.models.runtime.arrays import Ints


class Runner:
    def __init__(self, engine: Engine, observers: Sequence[Observer]) -> None:
        self.shard, self.observers = Shard(0, engine), Observers(observers)
        self.statuses = np.zeros(len(SampleStatus), np.int64)  # samples so far, of each
        self.opened: Counter[str] = Counter()  # incidents so far, by kind
        self._ended: Counter[Severity] = Counter()  # problems, at their highest
        self._open: dict[str, Severity] = {}
        self._cadence = Cadence(engine.default_step) if engine.settings.step else None
        self._network: LocalNetwork | None = None
        self.observers.use_inventory(engine.view.inventory)
        self.observers.attach(self.shard)
        self.observers.attach_problems([])

    def admit(
        self,
        keys: Sequence[SeriesKey],
        steps: Ints | None = None,
        counters: Set[SeriesKey] = frozenset(),
    ) -> NDArray[np.int32]:
        """As `Engine.admit`. `counters` are the series that their messages call cumulative."""
        with self.shard.lock:
            series = self.shard.engine.admit(keys, steps)
            if counters:
                self.shard.engine.declare_counters(series[[key in counters for key in keys]])
        return series

    def step(self, samples: Samples, spread: Map = map, block: int = BLOCK_VALUES) -> Output:
        self._refuse_another_step(samples)
        with self.shard.lock:
            output = self.shard.engine.step(samples, spread, block)
        self.statuses += np.bincount(output.statuses, minlength=len(SampleStatus))
        self.opened.update(event.kind for event in output.events if event.state == "open")
        self.observers.observe(self.shard, samples, output)
        if len(self.shard.engine.view):
            self._network = self._network or LocalNetwork(self.shard.engine)
            self._tell(self._network.step(samples, output))
        return output

    def finish(self) -> None:
        """There are no more samples, so the last slot's problems need not wait for the next."""
        if self._network:
            self._tell(self._network.finish())

    def problems(self) -> Counter[Severity]:
        """So far, by their highest severity. Those that were merged count as one."""
        return self._ended + Counter(self._open.values())

    def _tell(self, output: NetworkOutput) -> None:
        self.opened.update(event.kind for event in output.events if event.state == "open")
        for problem, _ in output.problems:
            if self._open.get(problem.id) != "critical":
                self._open[problem.id] = problem.severity
            if problem.state == "close":
                self._ended[self._open.pop(problem.id)] += not problem.merged_into
        if output.problems or output.events:
            self.observers.observe_problems(*output)

    def rejected(self) -> Counter[str]:
        """The samples that the engine has left out, by reason."""
        refused = (status for status in SampleStatus if status > SampleStatus.LATE)
        return +Counter({status.name.lower(): int(self.statuses[status]) for status in refused})

    def _refuse_another_step(self, samples: Samples) -> None:
        """A given step is on trial until most series have been heard, and have shown theirs."""
        engine, cadence = self.shard.engine, self._cadence
        if cadence is None:
            return
        cadence.hear(samples.series.tolist(), samples.time.tolist())
        seen = cadence.step() if 2 * len(cadence) > min(len(engine.view), MOST_SERIES) else None
        if seen == engine.default_step:
            self._cadence = None
        elif seen:
            raise InputError(
                f"Most series come every {spell(seen)}, but --step is {spell(engine.default_step)}."
                f" Set it to {spell(seen)}."
            )
