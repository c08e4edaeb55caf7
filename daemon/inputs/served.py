"""A trace's series as models see them in the engine, for training and scoring outside it."""

from gafcast.analyzer.kinds import as_served
from gafcast.daemon.inputs.traces import History, Trace
from gafcast.daemon.settings.kpis import KindSettings, KpiKind


def served_histories(trace: Trace, settings: KindSettings) -> list[History]:
    """A counter becomes its increases, and the trace's notes say so."""
    histories, counters = [], 0
    for history in trace.histories():
        stated: KpiKind | None = "counter" if history.key in trace.counters else None
        values = as_served(history.values, history.step, settings.kind_of(history.key[1]) or stated)
        counters += values is not history.values
        histories.append(history._replace(values=values.astype(float, copy=False)))
    if counters:
        trace.notes.append(f"took the increases of {counters:,} series that are counters")
    return histories
