"""The two stages that decide what the rest see: the grid, and the kinds of KPI."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.kinds import Kinds
from gafcast.daemon.engine.grid import DEFERRED, Grid, Placed
from gafcast.daemon.engine.grid.marks import GAP
from gafcast.daemon.engine.samples import Arrivals, Samples
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.runtime.windows import Windows


class Block(NamedTuple):
    """Rows that the later stages can take in one go."""

    rows: Records
    windows: Windows
    rules: Records
    origins: Records  # their `sample` counts from the first that `blocks` was given
    usual: bool  # each row is one sample's own, and nothing else happened
    restarts: bool = False  # its series have changed kind, so what was learned must go first

    def take(self, chosen: Bools, restarts: bool) -> "Block":
        windows = self.windows._replace(starts=self.windows.starts[chosen])
        rows, rules, origins = self.rows[chosen], self.rules[chosen], self.origins[chosen]
        return Block(rows, windows, rules, origins, False, restarts)


class Intake:
    def __init__(self, window: int, enforce_step: bool) -> None:
        self.grid, self.kinds = Grid(window, enforce_step), Kinds()

    def blocks(
        self,
        samples: Samples,
        arrivals: Arrivals | None = None,
        attempts: Floats | None = None,
        report: Callable[[Ints | slice, Placed], None] | None = None,
    ) -> Iterator[Block]:
        """Mostly one. Run each before asking for the next, since a series may have stopped for it.

        `report` is told what became of which samples.
        """
        left: Ints | slice = slice(None)
        while True:
            placed = self.grid.place(samples, arrivals)
            if report:
                report(left, placed)
            if not isinstance(left, slice):
                placed.origins["sample"] = left[placed.origins["sample"]]
            if len(placed.rows):
                yield from self._converted(placed, attempts)
            if placed.usual or not (deferred := placed.statuses == DEFERRED).any():
                return
            left = np.flatnonzero(deferred) if isinstance(left, slice) else left[deferred]
            samples, arrivals = samples.take(deferred), arrivals and arrivals.take(deferred)

    def windows(self, series: Ints) -> Floats:
        """Copies, as the later stages see them."""
        return self.kinds.shown(series, *self.grid.latest(series))

    def samples(self, series: Ints) -> Samples:
        """Those in such windows, without the gaps, one series after another."""
        windows, marks = self.grid.latest(series)
        known = marks != GAP
        values = self.kinds.shown(series, windows, marks)[known]
        owners = series.astype(np.int32).repeat(known.sum(1))
        return Samples(owners, self.grid.times(series)[known], values)

    def _converted(self, placed: Placed, attempts: Floats | None) -> Iterator[Block]:
        rows = placed.rows
        tries = None if attempts is None else attempts[placed.origins["sample"]]
        windows, rules, restarts, usable = self.kinds.update(
            rows, placed.windows, placed.marks, tries
        )
        block = Block(rows, windows, rules, placed.origins, placed.usual)
        if restarts is None and usable is None:
            yield block
            return
        # How often each row's series has restarted in this block, up to it.
        count = np.zeros(len(rows), np.intp) if restarts is None else restarts.cumsum()
        firsts = np.diff(rows["series"], prepend=-1) != 0
        before = count if restarts is None else count - restarts
        count -= np.maximum.accumulate(np.where(firsts, before, 0))
        for restart in range(count.max() + 1):
            chosen = count == restart if usable is None else (count == restart) & usable
            if chosen.any():
                yield block.take(chosen, restart > 0)
