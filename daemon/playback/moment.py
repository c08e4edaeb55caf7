"""Replays one series up to a moment, and explains the forecast that was made for it."""

from collections.abc import Sequence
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
from gafcast.daemon.engine.samples import Samples, SeriesKey, as_datetime
from gafcast.daemon.inputs.parse.cells import quoted
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.inputs.traces.sorter import joined
from gafcast.daemon.settings.kpis import Ratio

MOST_NAMED = 8  # candidates in a message


@dataclass(frozen=True, slots=True)
class ExplainedForecast:
    key: SeriesKey
    record: dict[str, Any]  # the forecast, as `replay` writes it
    explanation: Explanation
    disagreement: float | None = None  # relative L2 distance of our values from the reference's
    correlation_disagreement: float | None = None  # the largest, for the same SHAP values


def choose_series(
    keys: list[SeriesKey], ratios: Sequence[Ratio], station: str | None, kpi: str | None
) -> tuple[SeriesKey, list[SeriesKey]]:
    """The series, and those of the trace that it comes from: itself, or a ratio's two."""
    station = _choose("station", sorted({name for name, _ in keys}), station)
    sources = {name: [(station, name)] for owner, name in keys if owner == station}
    for ratio in ratios:
        operands = [(station, name) for name in sources if name.casefold() in ratio[1:]]
        sources |= {ratio.kpi: operands} if len(operands) == 2 else {}
    kpi = _choose("kpi", list(sources), kpi)
    return (station, kpi), sources[kpi]


def moment_at(
    trace: Trace, key: SeriesKey, engine: Engine, at: int, reference: bool
) -> ExplainedForecast:
    """`trace` holds only what the series comes from, and `engine` no series yet."""
    step, numbers = int(trace.steps[0]), engine.admit(trace.keys, trace.steps)
    engine.declare_counters(numbers[[source in trace.counters for source in trace.keys]])
    (series,) = engine.admit([key], trace.steps[:1]).tolist()
    samples = joined(list(trace.batches()))
    stop = int(np.searchsorted(samples.time, at - step // 2))
    past = samples.take(slice(stop))
    following = samples.take(slice(stop, stop + len(numbers)))

    def last_forecast(part: Samples) -> dict[str, Any] | None:
        made = engine.step(part).forecasts.frame().filter(kpi=key[1])
        return made.row(-1, named=True) if len(made) else None

    # Only the last two forecasts need explaining: the one asked for, and one for its shift.
    last_two = np.unique(past.time[np.isfinite(past.value)])[-2 * len(numbers) :]
    near = int(np.searchsorted(past.time, last_two[0] - step // 2)) if len(last_two) else 0
    record = None
    for rows, every in ((slice(near), 2**62), (slice(near, None), 1)):
        engine.explain_every(every)
        record = last_forecast(past.take(rows)) or record

    explanation = engine.explain(series)
    if record is None or explanation is None or 2 * abs(explanation.time - at) > step:
        nearest = [explanation.time] if explanation else []
        nearest += (following.time[:1] + step).tolist()
        raise InputError(
            f"--at: {quoted(key[0])} has no forecast for {_spelled(at)}, as it has no sample a "
            f"step before. Nearest: {' and '.join(map(_spelled, nearest)) or 'none'}."
        )
    moment = ExplainedForecast(key, record, explanation)
    moment = _by_reference(moment, engine, series) if reference else moment
    # Through the engine too, since a counter's or a ratio's value is not in the trace.
    then = last_forecast(following.take(2 * abs(following.time - explanation.time) < step))
    return replace(moment, record=record | {"actual": then and then["observed"]})


def _by_reference(moment: ExplainedForecast, engine: Engine, series: int) -> ExplainedForecast:
    ours = moment.explanation
    values = served_model.reference(engine.view.model, engine.view.inputs(np.array([series])))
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
