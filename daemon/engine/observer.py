"""How files, metrics and the page follow an engine without the engine knowing of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Self

from gafcast.analyzer.problems.records import Inventory, ProblemUpdate
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import Samples
from gafcast.models.runtime.arrays import Ints


@dataclass(frozen=True, slots=True, eq=False)
class Shard:
    """One partition's engine. A replay has a single one, partition 0."""

    partition: int
    engine: Engine
    lock: Lock = field(default_factory=Lock)  # held to change the engine, or to read it from afar


class Observer:
    """Called from the thread that runs the engine, without the shard's lock."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, /, *_: object) -> None:
        """The run is over, whether or not it went well."""

    def attach(self, shard: Shard) -> None:
        """The shard is now ours. After a restore it already has series and open incidents."""

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        """After every step."""

    def core_idle(self) -> None:
        """In a replay, near the end of a step and with the lock held: a core is now idle."""

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        """These series were retired with these events. Their numbers will be used again."""

    def detach(self, shard: Shard) -> None:
        """The shard has moved to another daemon, or the run is over."""

    def flush(self, seconds: float) -> bool:
        """In `run`, before a checkpoint: whether all that it has seen is safe from a crash."""
        return True

    def attach_problems(self, active: Sequence[ProblemUpdate]) -> None:
        """The network stage now runs here, with these problems open. A replay always has it."""

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        """Problems opened, changed or closed, in order of time.

        `events` are those that no one shard can judge, such as the drift of the whole fleet.
        """

    def detach_problems(self) -> None:
        """The network stage has moved to another daemon, or the run is over."""

    def use_inventory(self, inventory: Inventory) -> None:
        """The inventory has been reloaded."""


class Observers(Observer):
    """Several as one. Whoever opened them closes them."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers

    def attach(self, shard: Shard) -> None:
        for observer in self._observers:
            observer.attach(shard)

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        for observer in self._observers:
            observer.observe(shard, samples, output)

    def core_idle(self) -> None:
        for observer in self._observers:
            observer.core_idle()

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        for observer in self._observers:
            observer.forget(shard, series, events)

    def detach(self, shard: Shard) -> None:
        for observer in self._observers:
            observer.detach(shard)

    def flush(self, seconds: float) -> bool:
        return all(observer.flush(seconds) for observer in self._observers)

    def attach_problems(self, active: Sequence[ProblemUpdate]) -> None:
        for observer in self._observers:
            observer.attach_problems(active)

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        for observer in self._observers:
            observer.observe_problems(updates, events)

    def detach_problems(self) -> None:
        for observer in self._observers:
            observer.detach_problems()

    def use_inventory(self, inventory: Inventory) -> None:
        for observer in self._observers:
            observer.use_inventory(inventory)
