"""The poster's two observations, and the diagnosis of large errors, over recorded forecasts.

Each function pools any number of series. The definitions are gafcast's own, and O2 and the
diagnosis run the same stages that annotate the engine's events.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gafcast.analyzer.diagnose.diagnosis import ERRATIC, ORDINARY, TAKEN_BACK, UNLEARNED, Diagnosis
from gafcast.analyzer.diagnose.reactions import MARK, REACTION, Reactions
from gafcast.analyzer.explain.correlation import UNEXPLAINED
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records
from gafcast.models.runtime.stage import ROW

SIDE = 6  # samples before and after a sudden change, whose medians are its two levels
SUDDEN = 5.0  # typical moves between samples, by which those levels differ
SMALL = 0.1  # of the series' size; changes are relative above it, and absolute below
MOST_FACTOR = 20.0  # an outage counts as a drop by this much, so that it has an inverse
PATIENCE = 30  # steps, after which the model has not followed


class Run(NamedTuple):
    """One series' forecasts on consecutive slots. NaN is a gap, or a step left unexplained.

    Each forecast follows the sample in its own row, and is for the next row's.
    """

    observed: Floats
    forecast: Floats
    strength: Floats
    focus: Floats
    shift: Floats

    @classmethod
    def of(cls, records: Records) -> Self:
        """From the engine's forecast records of one series, in time order."""
        slots = (records["time"] - records["time"][:1]) // records["step"]
        columns = np.full((len(cls._fields), slots.max(initial=-1) + 1), np.nan)
        for column, name in zip(columns, cls._fields, strict=True):
            holder = records if name in ("observed", "forecast") else records["reading"]
            column[slots] = holder[name]
        return cls(*columns)


class O1(NamedTuple):
    """Strength against focus. NaN with nothing to measure."""

    explained: int
    strength: float  # mean
    focus: float  # median
    correlation: float  # of strength with log focus, from step to step; the poster's is positive


class O2(NamedTuple):
    """The model at sudden changes. All but the counts are medians, NaN with nothing to measure."""

    changes: int
    followed: int  # within PATIENCE steps
    steps: float  # 1 is at once; a change that was never followed counts as PATIENCE
    strength_before: float
    strength_after: float  # at the step that followed
    focus_before: float
    focus_after: float


class Diagnoses(NamedTuple):
    """Counts of large errors, among those `scored`."""

    scored: int
    unlearned: int
    erratic: int


def o1(runs: Sequence[Run]) -> O1:
    strength = np.concatenate([[], *(run.strength for run in runs)])
    focus = np.concatenate([[], *(run.focus for run in runs)])
    known = np.isfinite(strength) & np.isfinite(focus)
    strength, focus = strength[known], focus[known]
    if not known.any():
        return O1(0, np.nan, np.nan, np.nan)
    varies = np.ptp(strength) > 0 and np.ptp(focus) > 0
    correlation = np.corrcoef(strength, np.log(focus))[0, 1] if varies else np.nan
    return O1(len(strength), float(strength.mean()), float(np.median(focus)), float(correlation))


def o2(runs: Sequence[Run]) -> O2:
    """The changes are found in the samples alone, so every model is judged on the same ones."""
    found = np.concatenate(
        [np.zeros(0, REACTION), *(reactions(run, sudden_changes(run.observed)) for run in runs)]
    )
    followed = found[found["followed"]]
    return O2(
        len(found),
        len(followed),
        _median(np.where(found["followed"], found["steps"], PATIENCE)),
        *(_median(followed[name]) for name in O2._fields[3:]),
    )


def diagnoses(runs: Sequence[Run]) -> Diagnoses:
    counts = sum((np.bincount(verdicts(run), minlength=3) for run in runs), np.zeros(3, np.int64))
    scored = sum(np.isfinite(run.observed[1:] - run.forecast[:-1]).sum() for run in runs)
    return Diagnoses(int(scored), int(counts[UNLEARNED]), int(counts[ERRATIC]))


def verdicts(run: Run) -> NDArray[np.uint8]:
    """ORDINARY, UNLEARNED or ERRATIC for each slot's sample, against the forecast for it."""
    rows, forecasts, _ = _staged(run)
    stage, found = Diagnosis(), np.zeros(len(run.observed), np.uint8)
    stage.grow(1)
    found[rows["time"]] = stage.update(rows, forecasts)
    taken_back = np.flatnonzero(found == TAKEN_BACK)
    found[taken_back - 1], found[taken_back] = ERRATIC, ORDINARY
    return found


def factors(run: Run, missed: Bools) -> Floats:
    """By what factor the level changed, at each stretch of `missed` slots that lies above zero."""
    found = []
    for slot in np.flatnonzero(missed[1:] & ~missed[:-1]) + 1:
        before = np.nanmedian(run.observed[max(slot - SIDE, 0) : slot])
        after = np.nanmedian(run.observed[slot : slot + SIDE // 2])
        if before > 0 and after >= 0:
            found.append(np.clip(after / before, 1 / MOST_FACTOR, MOST_FACTOR))
    return np.array(found)


def sudden_changes(observed: Floats) -> Ints:
    """With hindsight: each slot at which the level jumps, and then holds for SIDE samples."""
    sizes = np.abs(observed[np.isfinite(observed)])
    if len(observed) < 2 * SIDE or not sizes.any():
        return np.zeros(0, np.intp)
    levels = np.arcsinh(observed / (SMALL * np.median(sizes[sizes > 0])))
    medians = np.median(sliding_window_view(levels, SIDE), axis=1)
    change = medians[SIDE:] - medians[:-SIDE]  # its first is at slot SIDE
    moves = np.diff(levels)
    jump = moves[SIDE - 1 :][: len(change)]
    typical = np.abs(moves[np.isfinite(moves)]).sum() / len(moves)
    # Most of it in one step, or it is a ramp.
    sudden = (np.abs(change) > SUDDEN * typical) & (jump * change > 0.6 * change**2)
    slots = np.flatnonzero(sudden) + SIDE
    return slots[np.diff(slots, prepend=-SIDE) >= SIDE]


def reactions(run: Run, changes: Ints) -> Records:
    """The REACTION to each change, given by its first slot. Those must be in order."""
    if len(changes) == 0:  # as for most series of a fleet
        return np.zeros(0, REACTION)
    rows, forecasts, readings = _staged(run)
    changes = changes[np.isin(changes - 1, rows["time"]) & np.isin(changes, rows["time"])]
    ends = np.minimum(changes + PATIENCE, np.r_[changes[1:], len(run.observed)]) - 1
    marks = np.zeros((len(changes), 2), MARK)
    marks["row"] = np.searchsorted(rows["time"], np.c_[changes, ends], "right") - 1
    for mark, slot in zip(marks[:, 0], changes.tolist(), strict=True):
        mark["since"], mark["opens"] = slot, True
        mark["old"] = np.nanmedian(run.observed[max(slot - SIDE, 0) : slot])
        mark["new"] = np.nanmedian(run.observed[slot : slot + SIDE])
    stage = Reactions()
    stage.grow(1)
    return stage.update(rows, forecasts, readings, verdicts(run)[rows["time"]], marks.ravel())[1::2]


def _staged(run: Run) -> tuple[Records, Floats, Records]:
    """As the stages read it: rows whose times are their slots, forecasts and readings."""
    slots = np.flatnonzero(np.isfinite(run.observed) & np.isfinite(run.forecast))
    rows, readings = np.zeros(len(slots), ROW), np.repeat(UNEXPLAINED, len(slots))
    rows["time"], rows["step"], rows["value"] = slots, 1, run.observed[slots]
    rows["advance"], rows["filled"] = np.diff(slots, prepend=slots[:1]), 1 + slots - slots[:1]
    for name in ("strength", "focus", "shift"):
        readings[name] = getattr(run, name)[slots]
    readings["explained"] = np.isfinite(readings["focus"])
    return rows, np.ascontiguousarray(run.forecast[slots], np.float64), readings


def _median(values: NDArray[np.number]) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan
