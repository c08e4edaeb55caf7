"""Forecasts hours ahead: against yesterday and Chronos-2, the chance of a limit, and their cost.

python -m benchmarks.ahead --data DIR [--chronos FOLDER] [--only accuracy|chance|cost]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import gmean

from benchmarks.lead_traces import (
    LEADS,
    SCORED_FROM,
    LeadTrace,
    chronos_forecasts,
    lead_traces,
    origins,
    some_origins,
)
from benchmarks.networks import histories, options
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.forecasts import Forecasts
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.simulator import simulate
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.durations import DAY, HOUR

AHEAD = [f"{lead // HOUR}h" for lead in LEADS]
CHANCE_BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.01)


def served(history: History, **settings: object) -> tuple[Forecasts, float]:
    """A forecast for each slot, and the CPU seconds of each. These traces have no gaps."""
    engine, count = Engine(EngineSettings.of(**settings)), len(history.values)
    series = engine.admit([history.key], np.array([history.step])).repeat(count)
    samples = Samples(series, history.start + history.step * np.arange(count), history.values)
    began = time.process_time()
    forecasts = engine.step(samples).forecasts
    assert len(forecasts) == count
    return forecasts, (time.process_time() - began) / count


def score(trace: LeadTrace, holidays: bool, chronos: Path | None) -> dict[str, Floats]:
    """By series and lead. Errors are in units of yesterday's MAE, so that series count alike."""
    found: dict[str, list[Floats]] = {}
    theirs, their_cpu = chronos_forecasts(trace, chronos) if chronos else (None, np.nan)
    calendar = {"timezone": trace.timezone, "holidays": trace.holidays if holidays else None}
    for at, (history, some) in enumerate(zip(trace.series, some_origins(trace), strict=True)):
        forecasts, cpu = served(history, ahead=AHEAD, **calendar)
        values, steps, every = history.values, LEADS // history.step, origins(history)
        forecast, lower, upper = forecasts.ahead.transpose(2, 0, 1)
        actual = values[every[:, None] + steps]
        unit = np.abs(values[every[:, None] + steps - DAY // history.step] - actual).mean(0)
        figures = {
            "error": np.abs(forecast[every] - actual).mean(0) / unit,
            "coverage": ((lower[every] <= actual) & (actual <= upper[every])).mean(0),
            "cpu": np.array([cpu, their_cpu]),
        }
        if theirs is not None:
            actual = values[some[:, None] + steps]
            figures["ours"] = np.abs(forecast[some] - actual).mean(0) / unit
            figures["theirs"] = np.abs(theirs[at] - actual).mean(0) / unit
        for name, figure in figures.items():
            found.setdefault(name, []).append(figure)
    return {name: np.array(rows) for name, rows in found.items()}


def accuracy(data: Path, chronos: Path | None) -> None:
    traces = lead_traces(data)
    served(traces[0].series[0], ahead=AHEAD)  # compiles
    for holidays in (True, False):
        print(f"\nAt {', '.join(AHEAD)}, {'with' if holidays else 'without'} --holidays\n")
        print("| Trace | Series | MAE over yesterday's | Worst | Coverage, % | Over Chronos-2's |")
        print("|---|---|---|---|---|---|")
        scores = [score(trace, holidays, chronos) for trace in traces]
        versus = [one["ours"].sum(0) / one["theirs"].sum(0) for one in scores if chronos]
        for at, (trace, one) in enumerate(zip(traces, scores, strict=True)):
            cells = (
                _listed(gmean(one["error"]), ".2f"),
                f"{one['error'].max():.2f}",
                _listed(100 * one["coverage"].mean(0), ".1f"),
                _listed(versus[at], ".2f") if chronos else "",
            )
            print(f"| {trace.name} | {len(trace.series)} | {' | '.join(cells)} |")
        by_trace = gmean([gmean(one["error"], None) for one in scores])
        by_series = gmean(np.concatenate([one["error"] for one in scores]), None)
        print(f"\nOver yesterday's: {by_trace:.3f} by trace, {by_series:.3f} by series.")
        if chronos:
            count = sum(len(trace.series) * trace.origins_each for trace in traces)
            ours, theirs = gmean([one["cpu"].mean(0) for one in scores])
            print(
                f"Over Chronos-2's, on {count:,} origins: {gmean(versus, None):.3f}. "
                f"A forecast takes {ours * 1e6:.1f} µs against {theirs:.2f} s, "
                f"{theirs / ours:,.0f} times less."
            )


def chance(data: Path) -> None:
    """The two simple rules are fitted on the first 60%, and again, with hindsight, on the rest."""
    (history,) = histories(data / "barcelona/PobleSec.csv", value_field="rb_down")
    values, steps = history.values, HOUR // history.step
    limit = np.quantile(values, 0.9)
    said = served(history, limit=f"rb_down>{limit}")[0].chances[:-steps, 0]
    crossed = sliding_window_view(values[1:], steps).max(1) > limit
    cut, slots = int(SCORED_FROM * len(crossed)), np.arange(len(crossed))
    edges = np.quantile(values[:cut], np.arange(1, 20) / 20)
    rules = {
        "The rate by hour of day": (history.start + slots * history.step) // HOUR % 24,
        "The rate by the present value, in 20 bins": np.searchsorted(edges, values[slots]),
    }
    later, said = crossed[cut:], said[cut:]
    print(f"\n| Brier score of {len(later):,} forecasts | Fitted before | With hindsight |")
    print("|---|---|---|")
    print(f"| `chance` | {np.square(said - later).mean():.4f} | |")
    for name, bins in rules.items():
        briers = []
        for part in (slice(cut), slice(cut, None)):
            rates = np.bincount(bins[part], crossed[part], 24) / np.bincount(
                bins[part], None, 24
            ).clip(1)
            briers.append(f"{np.square(rates[bins[cut:]] - later).mean():.4f}")
        print(f"| {name} | {' | '.join(briers)} |")
    print("\n| Forecasts | Mean `chance` | Crossed |\n|---|---|---|")
    groups = np.digitize(said, CHANCE_BINS)
    for group in (groups == number for number in np.unique(groups)):
        print(f"| {group.sum():,} | {said[group].mean():.2f} | {later[group].mean():.2f} |")


def cost() -> None:
    """The CPU of whole replays of 2 million simulated samples: the least of three, by turns."""
    with tempfile.TemporaryDirectory() as folder:
        simulate(100, 10_000 / 480, 3).write_parquet(trace := f"{folder}/trace.parquet")

        def cpu(*more: str) -> float:
            command = [sys.executable, "-m", "gafcast.daemon", "replay", trace, *more]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*command, "--out", f"{folder}/out"], check=True, capture_output=True)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

        plain, ahead = np.min([(cpu(), cpu("--ahead", "1h,6h,24h")) for _ in range(3)], 0)
    print(
        f"\n--ahead 1h,6h,24h takes {ahead:.2f} s against {plain:.2f} s: {ahead / plain:.2f} times."
    )


def _listed(figures: Floats, spec: str) -> str:
    return ", ".join(format(figure, spec) for figure in figures)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--chronos", type=Path, help="run Chronos-2, and keep its forecasts here")
    parser.add_argument("--only", choices=["accuracy", "chance", "cost"])
    given = parser.parse_args()
    if given.only in (None, "accuracy"):
        accuracy(given.data, given.chronos)
    if given.only in (None, "chance"):
        chance(given.data)
    if given.only in (None, "cost"):
        cost()
