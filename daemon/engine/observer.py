"""How files, metrics and the page follow an engine without the engine knowing of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock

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

    def attach(self, shard: Shard) -> None:
        """The shard is now ours. After a restore it already has series and open incidents."""

    def observe(self, shard: Shard, samples: Samples, output: Output) -> None:
        """After every step."""

    def lull(self) -> None:
        """In a replay, near the end of a step and with the lock held: a core is now idle."""

    def forget(self, shard: Shard, series: Ints, events: list[Event]) -> None:
        """These series were retired with these events. Their numbers will be used again."""

    def detach(self, shard: Shard) -> None:
        """The shard has moved to another daemon, or the run is over."""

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
