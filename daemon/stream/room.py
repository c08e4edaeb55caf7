"""How many series a daemon's partitions may take on."""

from gafcast.daemon.engine.engine import Engine


class Room:
    """`--max-series` holds for each partition. Without it, they share what fits in memory."""

    def __init__(self, each: int | None, in_all: int) -> None:
        self._each, self.in_all = each, in_all
        self.engines: set[Engine] = set()

    def limit(self, engine: Engine) -> int:
        others = sum(len(other.view) for other in self.engines if other is not engine)
        return self._each or self.in_all - others
