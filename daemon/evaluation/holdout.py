"""The points that every model is scored on: the last 20%, less what any of them was trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gafcast import InputError
from gafcast.daemon.engine.grid import LARGEST_VALUE
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.inputs.traces import History
from gafcast.models.model import Model
from gafcast.models.runtime.arrays import Bools, Floats, Ints
from gafcast.models.trained.fingerprint import Fingerprints
from gafcast.models.training.recipes import TRAINING_SHARE

# Why a sample in the last 20% is not scored: its name in JSON, and in a sentence.
REASONS = {
    "other_step": "are in a series whose step is not the trained models'",
    "trained_on": "may be data that a model was trained on, under whatever name",
    "after_gap": "have no sample just before them, and so no forecast",
    "warming": "come before a trained model's window is full",
}


class HeldOut(NamedTuple):
    history: History
    first: int  # the slot at which the last 20% begins
    points: Ints  # the slots to score

    @property
    def past(self) -> Floats:
        return self.history.values[: self.first]

    @property
    def actual(self) -> Floats:
        return self.history.values[self.points]


def hold_out(
    histories: Sequence[History], candidates: Sequence[Candidate]
) -> tuple[list[HeldOut], dict[str, int]]:
    """The series that have any points, and how many samples were left out for each reason."""
    trained = [_Trained(each.model) for each in candidates if each.model.trained_on]
    windows = {each.serving.window for each in candidates if not each.model.capabilities.learns}
    held, left_out = [], Counter[str]()
    for history in histories:
        values = np.where(np.abs(history.values) <= LARGEST_VALUE, history.values, np.nan)
        history, first = history._replace(values=values), int(TRAINING_SHARE * len(values))
        points = first + np.flatnonzero(np.isfinite(values[first:]))
        fit = np.ones(len(points), np.bool_)
        for reason, unfit in _objections(history, first, points, trained, windows):
            left_out[reason] += int((fit & unfit).sum())
            fit &= ~unfit
        if fit.any():
            held.append(HeldOut(history, first, points[fit]))
    if not held:
        reasons = "; ".join(described(+left_out)) or "it holds no values"
        advice = " Use a later trace, or name a network to train it here."
        raise InputError(
            f"Nothing in the last 20% can be scored: {reasons}."
            + advice * bool(left_out["trained_on"])
        )
    return held, dict(+left_out)


def described(left_out: dict[str, int]) -> list[str]:
    return [f"{count:,} samples {REASONS[reason]}" for reason, count in left_out.items()]


def filled(values: Floats, window: int) -> Ints:
    """At each slot, the slots since the window last started. A gap longer than it restarts it."""
    seen = np.flatnonzero(np.isfinite(values))
    began = np.full(len(values), -1)
    restarts = seen[np.diff(seen, prepend=-np.inf) > window]
    began[restarts] = restarts
    began = np.maximum.accumulate(began)
    return np.where(began < 0, 0, np.arange(len(values)) - began + 1)


class _Trained:
    """What a model was trained on. Names can change, so a period counts for any likely copy."""

    def __init__(self, model: Model) -> None:
        assert model.step
        self.step, self._ranges = model.step, model.trained_on
        self._named = {(one.station, one.kpi): (one.first, one.last) for one in self._ranges}
        self._end = max(one.last for one in self._ranges)

    @cached_property
    def _prints(self) -> Fingerprints:
        periods = np.array([(one.first, one.last) for one in self._ranges])
        return Fingerprints([one.fingerprint for one in self._ranges], periods, self.step)

    def covers(self, history: History, first: int, points: Ints) -> Bools:
        times, jitter = history.start + points * history.step, history.step // 2
        # A later trace, the usual case, is spared indexing the fingerprints.
        if not len(times) or times[0] - jitter > self._end:
            return np.zeros(len(points), np.bool_)
        past = history.start + np.flatnonzero(np.isfinite(history.values[:first])) * history.step
        named = self._named.get(history.key)
        # The very series that it was given, by name and both ends: its neighbours may run longer.
        if named and len(past) and named == (past[0], past[-1]):
            return np.zeros(len(points), np.bool_)
        periods = self._prints.suspected_periods(history.values, history.start)
        if named:
            periods = np.vstack([periods, named])  # it may have been read in another time zone
        firsts, lasts = periods[periods[:, 0].argsort()].T
        begun = np.searchsorted(firsts, times + jitter, "right")
        covered: Bools = times - jitter <= np.maximum.accumulate(np.r_[-np.inf, lasts])[begun]
        return covered


def _objections(
    history: History, first: int, points: Ints, trained: list[_Trained], windows: set[int]
) -> Iterator[tuple[str, Bools]]:
    for model in trained:
        yield "other_step", np.full(len(points), model.step != history.step)
        yield "trained_on", model.covers(history, first, points)
    yield "after_gap", (points == 0) | np.isnan(history.values[points - 1])
    for window in windows:
        yield "warming", filled(history.values, window)[points - 1] < window
