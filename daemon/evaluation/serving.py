"""Runs held-out series through the real engine, as `replay` would."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.traces import History
from gafcast.models.arrays import Floats, Ints, Records
from gafcast.models.scores import LEVELS, Spread

# Slots before the last 20% at which a trained model takes over from `online`. Its forecasts need
# none of them; its intervals do, and have forgotten `online`'s errors well within this.
LEAD_IN = 500
NEVER = 2**40  # as `explain_every`
BATCH = 4096  # samples between two moves of the progress bar: a few seconds of a network's


class Served(NamedTuple):
    """One series' forecasts, from the lead-in on."""

    slots: Ints  # being forecast
    records: Records  # of FORECAST
    quantiles: Floats  # [rows, LEVELS]

    def at(self, points: Ints) -> tuple[Floats, Spread]:
        rows = np.searchsorted(self.slots, points)
        records = self.records[rows]
        return records["forecast"], Spread(records["lower"], records["upper"], self.quantiles[rows])


def serve(
    candidate: Candidate,
    held: Sequence[HeldOut],
    explain_every: int,
    advance: Callable[[int], None],
) -> list[Served]:
    """`advance` is told of progress, in the slots that `served_slots` counts."""
    engine = Engine(EngineSettings(window=candidate.window, quantiles=LEVELS, explain_every=NEVER))
    histories = [one.history for one in held]
    series = engine.admit([one.key for one in histories], np.array([one.step for one in histories]))
    starts = [max(one.first - LEAD_IN, 0) for one in held]
    for batch in _batches(series, histories, [slice(0, start) for start in starts]):
        engine.step(batch)

    engine.use(candidate.model)
    engine.rota.every = explain_every
    outputs = []
    for batch in _batches(series, histories, [slice(start, None) for start in starts]):
        outputs.append(engine.step(batch).forecasts)
        advance(len(batch.time))
    records = np.concatenate([output.records for output in outputs])
    quantiles = np.concatenate([output.quantiles for output in outputs])
    edges = np.flatnonzero(np.diff(records["series"])) + 1
    return [
        Served((own["time"] - history.start) // history.step, own, levels)
        for history, own, levels in zip(
            histories, np.split(records, edges), np.split(quantiles, edges), strict=True
        )
    ]


def served_slots(held: Sequence[HeldOut]) -> int:
    return sum(len(one.history.values[max(one.first - LEAD_IN, 0) :]) for one in held)


def samples_of(number: int, history: History, part: slice) -> Samples:
    """A sample for each slot, with NaN in the gaps."""
    slots = np.arange(*part.indices(len(history.values)))
    series = np.full(len(slots), number, np.int32)
    return Samples(series, history.start + slots * history.step, history.values[slots])


def _batches(series: Ints, histories: Sequence[History], parts: list[slice]) -> Iterator[Samples]:
    pieces = map(samples_of, series.tolist(), histories, parts)
    columns = [np.concatenate(column) for column in zip(*pieces, strict=True)]
    for start in range(0, len(columns[0]), BATCH):
        yield Samples(*(column[start : start + BATCH] for column in columns))
