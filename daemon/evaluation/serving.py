"""Runs held-out series through the real engine, as `replay` would."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gafcast.analyzer.diagnose.observations import sudden_changes
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import HeldOut
from gafcast.daemon.inputs.traces import History
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.scores import LEVELS, Spread

# Slots before the last 20% at which a trained model takes over from `online`. Its forecasts need
# none of them; its intervals do, and have forgotten `online`'s errors well within this.
LEAD_IN = 500
NEVER = 2**40  # as `explain_every`
# Whatever `explain_every` is, O2 needs each step explained around a sudden change.
WATCHED = np.arange(-1, 8)  # slots from the change; most models have followed by then
# By default: seconds of a network's work, or a minute of a large one's. As many again go to O2.
EXPLANATIONS, LARGE_EXPLANATIONS = 500, 50
BATCH = 4096  # samples between two moves of the progress bar: a few seconds of a network's


class Served(NamedTuple):
    """One series' forecasts, a row for each of its points."""

    records: Records  # of FORECAST
    quantiles: Floats  # [rows, LEVELS]
    paths: Floats  # [rows, horizon]
    lower: Floats  # the same
    upper: Floats

    @property
    def spread(self) -> Spread:
        return Spread(self.records["lower"], self.records["upper"], self.quantiles)


def serve(
    candidate: Candidate,
    held: Sequence[HeldOut],
    explain_every: int,
    horizon: int,
    advance: Callable[[int], None],
) -> list[Served]:
    """`advance` is told of progress, in the slots that `served_slots` counts."""
    changes = {"quantiles": LEVELS, "horizon": horizon, "explain_every": NEVER}
    engine = Engine(candidate.serving.model_copy(update=changes))
    histories = [one.history for one in held]
    series = engine.admit([one.key for one in histories], np.array([one.step for one in histories]))
    starts = [max(one.first - LEAD_IN, 0) for one in held]
    for batch in _cut(_joined(series, histories, [slice(0, start) for start in starts])):
        engine.step(batch)

    engine.use(candidate.model)
    samples = _joined(series, histories, [slice(start, None) for start in starts])
    watched = np.zeros(len(samples.time), bool)
    if explain_every > 1:
        watched = _watched(held, starts, candidate.model)
    outputs = []
    for stretch in np.split(np.arange(len(watched)), np.flatnonzero(np.diff(watched)) + 1):
        engine.explain_every(1 if watched[stretch[0]] else explain_every)
        for batch in _cut(samples.take(stretch)):
            outputs.append(engine.step(batch).forecasts)
            advance(len(batch.time))
    records = np.concatenate([output.records for output in outputs])
    quantiles = np.concatenate([output.quantiles for output in outputs])
    paths = np.concatenate([output.paths for output in outputs])
    lower, upper = records["lower"][:, None], records["upper"][:, None]
    if horizon > 1:
        lower, upper = np.concatenate([output.path_bounds for output in outputs]).swapaxes(0, 1)
    edges = np.searchsorted(records["series"], np.arange(len(held) + 1))
    served = []
    for one, start, stop in zip(held, edges, edges[1:], strict=False):
        times = one.history.start + one.points * one.history.step
        rows = start + np.searchsorted(records["time"][start:stop], times)
        served.append(
            Served(records.take(rows), *(x[rows] for x in (quantiles, paths, lower, upper)))
        )
    return served


def explanations_for(model: Model) -> int:
    return LARGE_EXPLANATIONS if model.capabilities.large else EXPLANATIONS


def served_slots(held: Sequence[HeldOut]) -> int:
    return sum(len(one.history.values[max(one.first - LEAD_IN, 0) :]) for one in held)


def samples_of(number: int, history: History, part: slice) -> Samples:
    """A sample for each slot, with NaN in the gaps."""
    slots = np.arange(*part.indices(len(history.values)))
    series = np.full(len(slots), number, np.int32)
    return Samples(series, history.start + slots * history.step, history.values[slots])


def _watched(held: Sequence[HeldOut], starts: list[int], model: Model) -> Bools:
    masks, room = [], explanations_for(model) // len(WATCHED)
    for one, start in zip(held, starts, strict=True):
        first = one.points[0] - 1
        changes = first + sudden_changes(one.history.values[first:])[:room]
        room -= len(changes)
        masks.append(np.isin(np.arange(start, len(one.history.values)), changes[:, None] + WATCHED))
    return np.concatenate(masks)


def _joined(series: Ints, histories: Sequence[History], parts: list[slice]) -> Samples:
    return Samples.joined(map(samples_of, series.tolist(), histories, parts))


def _cut(samples: Samples) -> Iterator[Samples]:
    for start in range(0, len(samples.time), BATCH):
        yield samples.take(slice(start, start + BATCH))
