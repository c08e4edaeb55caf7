"""Replays one series up to a moment, and explains the forecast that was made for it."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from gafcast import InputError
from gafcast.analyzer.explain.correlation import correlate
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.explain.reference import REFERENCE, reference_correlation
from gafcast.daemon.engine import served_model
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import SeriesKey, as_datetime
from gafcast.daemon.inputs.parse.cells import quoted
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.inputs.traces.sorter import joined

MOST_NAMED = 8  # candidates in a message


@dataclass(frozen=True, slots=True)
class Moment:
    key: SeriesKey
    record: dict[str, Any]  # the forecast, as `replay` writes it
    explanation: Explanation
    disagreement: float | None = None  # relative L2 distance of our values from the reference's
    correlation_disagreement: float | None = None  # the largest, for the same SHAP values


def choose_series(keys: list[SeriesKey], station: str | None, kpi: str | None) -> SeriesKey:
    station = _choose("station", sorted({name for name, _ in keys}), station)
    return station, _choose("kpi", [name for owner, name in keys if owner == station], kpi)


def moment_at(trace: Trace, engine: Engine, at: int, reference: bool) -> Moment:
    """`trace` holds one series, and `engine` none yet."""
    (key,), step = trace.keys, int(trace.steps[0])
    engine.admit(trace.keys, trace.steps)
    samples = joined(list(trace.batches()))
    stop = int(np.searchsorted(samples.time, at - step // 2))
    past, following = samples.take(slice(stop)), samples.take(slice(stop, stop + 1))

    # Only the last two forecasts need explaining: the one asked for, and one for its shift.
    last_two = np.unique(past.time[np.isfinite(past.value)])[-2:]
    near = int(np.searchsorted(past.time, last_two[0] - step // 2)) if len(last_two) else 0
    record = None
    for rows, every in ((slice(near), 2**62), (slice(near, None), 1)):
        engine.explain_every(every)
        if len(forecasts := engine.step(past.take(rows)).forecasts):
            record = forecasts.frame().row(-1, named=True)

    explanation = engine.explain(0)
    if record is None or explanation is None or 2 * abs(explanation.time - at) > step:
        nearest = [explanation.time] if explanation else []
        nearest += (following.time + step).tolist()
        raise InputError(
            f"--at: {quoted(key[0])} has no forecast for {_spelled(at)}, as it has no sample a "
            f"step before. Nearest: {' and '.join(map(_spelled, nearest)) or 'none'}."
        )
    seen = (2 * abs(following.time - explanation.time) < step) & np.isfinite(following.value)
    actual = following.value.item() if seen.any() else None
    moment = Moment(key, record | {"actual": actual}, explanation)
    return _by_reference(moment, engine) if reference else moment


def _by_reference(moment: Moment, engine: Engine) -> Moment:
    ours = moment.explanation
    values = served_model.reference(engine.view.model, engine.view.inputs(np.array([0])))
    distance = np.linalg.norm(ours.attributions - values) / (np.linalg.norm(values) or 1)
    correlation, gap = None, None
    if ours.correlation is not None:
        correlation = reference_correlation(ours.window, values)
        gap = float(np.abs(correlate(ours.window[None], values[None])[0] - correlation).max())
    theirs = replace(ours, attributions=values, correlation=correlation, method=REFERENCE)
    return replace(
        moment, explanation=theirs, disagreement=float(distance), correlation_disagreement=gap
    )


def _choose(option: str, names: list[str], given: str | None) -> str:
    if given is None and len(names) == 1:
        return names[0]
    if given is not None and given in names:
        return given
    likely = (given and get_close_matches(given, names, MOST_NAMED)) or names[:MOST_NAMED]
    listed = ", ".join(map(quoted, likely)) + (", …" if len(likely) < len(names) else "")
    problem = "is needed" if given is None else f"{quoted(given)} is not in the trace"
    raise InputError(f"--{option} {problem}. Choose from {listed}")


def _spelled(time: int) -> str:
    return f"{as_datetime(time):%Y-%m-%dT%H:%M:%SZ}"
