"""`drift` and `shift` through the whole engine, with default settings.

python -m benchmarks.drift --data DIR [changes] [untouched] [incidents] [fleet] [cost]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.behaviour import CHANGES
from benchmarks.incidents import Trace, read
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.network import LocalNetwork
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.simulator import simulate
from gafcast.models import load_model
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.durations import DAY, HOUR, WEEK

FIRST_DAY, WITHIN = 12, 2 * DAY
START, STEP = 1_772_409_600_000, 180_000  # ms, of the stationary series
CAUSES = {
    "smoothed": "smoothed",
    "flattened": "no_daily_cycle",
    "shuffled": "noisier",
    "noisier": "noisier",
}

Groups = dict[str, list[Trace]]


def groups(data: Path) -> Groups:
    """The limits were chosen on the groups marked *, and on simulated stations of another seed."""

    def poble_sec(*kpis: str) -> list[Trace]:
        return [read(data / "barcelona" / "PobleSec.csv", kpi, kpi) for kpi in kpis]

    cell = read(data / "one_cell.csv", "datausage", "")
    quarters = [
        Trace("", *part)
        for part in zip(np.array_split(cell.times, 4), np.array_split(cell.values, 4), strict=True)
    ]
    return {
        "PobleSec `down`, `rnti_count` *": poble_sec("down", "rnti_count"),
        "one_cell, January to April *": quarters[:2],
        "PobleSec `up`, `rb_down`, `rb_up`": poble_sec("up", "rb_down", "rb_up"),
        "one_cell, May to August": quarters[2:],
        "Simulated stations": simulated(12, 30, seed=2),
    }


def simulated(stations: int, days: int, seed: int) -> list[Trace]:
    frame = simulate(stations, days, seed, incidents=False, kpis=["downlink"])
    return [
        Trace(str(name), one["time"].dt.epoch("ms").to_numpy(), one["value"].to_numpy())
        for name, one in frame.group_by("station", maintain_order=True)
    ]


def stationary(days: int, count: int, seed: int) -> list[Trace]:
    """Simulated: a daily sine, in turn with log-normal noise of σ 0.1 or 0.3, or Poisson counts."""
    random, times = np.random.default_rng(seed), np.arange(0, days * DAY, STEP)
    draws = (
        lambda mean: mean * random.lognormal(0, 0.1, len(mean)),
        lambda mean: mean * random.lognormal(0, 0.3, len(mean)),
        lambda mean: random.poisson(mean).astype(float),
    )
    cycles = 30 * np.exp(0.6 * np.sin(2 * np.pi * (times / DAY + random.random((count, 1)))))
    return [Trace("", START + times, draws[n % 3](cycle)) for n, cycle in enumerate(cycles)]


def drift_groups(data: Path) -> Groups:
    """The limits also saw `up`, and stationary series of other seeds."""
    sets = {}
    for name, traces in groups(data).items():
        if "`up`" in name:
            sets |= {"PobleSec `up` *": traces[:1], "PobleSec `rb_down`, `rb_up`": traces[1:]}
        else:
            sets[name] = traces
    return sets | {"Stationary, white noise": stationary(60, 30, seed=3)}


def run(traces: list[Trace], engine: Engine | None = None, whole: bool = False) -> Output:
    """As the stations of one fleet, in time order. With `whole`, the fleet's own drift too."""
    engine = engine or Engine(EngineSettings())
    keys = [(str(number), "value") for number in range(len(traces))]
    numbers = engine.admit(keys, np.array([trace.step for trace in traces]))
    samples = Samples(
        np.repeat(numbers, [len(trace.times) for trace in traces]),
        np.concatenate([trace.times for trace in traces]),
        np.concatenate([trace.values for trace in traces]),
    )
    samples = samples.take(np.argsort(samples.time, kind="stable"))
    output = engine.step(samples)
    if whole:
        output.events.extend(LocalNetwork(engine).step(samples, output).events)
    return output


def openings(output: Output, kind: str, station: str = "0") -> Floats:
    wanted = kind, "open", station
    found = [e.time.timestamp() for e in output.events if (e.kind, e.state, e.station) == wanted]
    return 1000 * np.array(found)


def altered(trace: Trace, values: Floats, start: float, until: float) -> Trace:
    kept = trace.times < until
    return Trace("", trace.times[kept], np.where(trace.times >= start, values, trace.values)[kept])


def trials(
    traces: list[Trace], count: int, room: int
) -> Iterator[tuple[Trace, float, np.random.Generator]]:
    random = np.random.default_rng(1)
    for number in range(count):
        trace = traces[number % len(traces)]
        yield (
            trace,
            random.uniform(trace.times[0] + FIRST_DAY * DAY, trace.times[-1] - room),
            random,
        )


def table(*header: str) -> Callable[..., None]:
    def row(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print()
    row(*header)
    print("|---" * len(header) + "|")
    return row


def changes(sets: Groups, count: int, engine: Callable[[], Engine]) -> None:
    row = table("Caught within two days", *CHANGES, "All", "Median delay", "Cause right")
    causes = {name: Counter[Any]() for name in CHANGES}
    for name, traces in sets.items():
        delays, right = np.full((len(CHANGES), count), np.nan), 0
        for own, (kind, change) in zip(delays, CHANGES.items(), strict=True):
            for number, (trace, start, random) in enumerate(trials(traces, count, WITHIN)):
                values = change(trace.times, trace.values, random)
                events = run([altered(trace, values, start, start + WITHIN)], engine()).events
                later = (e for e in events if 1000 * e.time.timestamp() > start)
                if found := next(
                    (e for e in later if (e.kind, e.state) == ("drift", "open")), None
                ):
                    own[number] = 1000 * found.time.timestamp() - start
                    causes[kind][found.details["cause"]] += 1
                    right += found.details["cause"] == CAUSES[kind]
        caught = np.isfinite(delays)
        delay = f"{np.nanmedian(delays) / HOUR:.0f} h" if caught.any() else ""
        shares = (f"{share:.0%}" for share in (*caught.mean(1), caught.mean()))
        row(name, *shares, delay, f"{right / max(caught.sum(), 1):.0%}")
    for kind, named in causes.items():
        print(f"{kind}: {dict(named.most_common())}")
    right = sum(named[CAUSES[kind]] for kind, named in causes.items())
    print(f"The cause is right for {right} of {sum(named.total() for named in causes.values())}")


def untouched(sets: Groups, engine: Callable[[], Engine]) -> None:
    """Rates are per 30 days in which there was a drift score."""
    row = table("Untouched", "Days scored", "`drift`", "a month", "`shift` a month")
    for name, traces in sets.items():
        scored = drifts = shifts = 0.0
        for trace in traces:
            output = run([trace], engine())
            scored += np.isfinite(output.forecasts.records["drift"]).sum() * trace.step / DAY
            drifts += len(openings(output, "drift"))
            shifts += len(openings(output, "shift"))
        days = sum(trace.days for trace in traces)
        rates = f"{30 * drifts / max(scored, 1):.2f}", f"{30 * shifts / days:.1f}"
        row(name, f"{scored:.0f} of {days:.0f}", int(drifts), *rates)


def other_traces(data: Path) -> Groups:
    """Too short or too slow for planted changes."""
    corts, ett = data / "barcelona" / "LesCorts.csv", data / "ETTh1.csv"
    return {
        "LesCorts `down`, `up`, `rnti_count`": [
            read(corts, kpi, "") for kpi in ("down", "up", "rnti_count")
        ],
        "ETTh1, hourly": [read(ett, name, "") for name in ("HUFL", "MUFL", "LUFL", "OT")],
    }


def incidents(sets: Groups, count: int, engine: Callable[[], Engine]) -> None:
    """A drift counts if the untouched trace has none within two days of it."""
    kinds = {
        "Outage, 1 to 10 h": ([0], False),
        "×0.2 or ×5, 1 to 10 h": ([0.2, 5], False),
        "×0.3 or ×3, for good": ([0.3, 3], True),
    }
    row = table("Incidents followed by a `drift` within five days", *kinds)
    for name, traces in sets.items():
        own = {id(trace): openings(run([trace], engine()), "drift") for trace in traces}
        caused = np.zeros(len(kinds))
        for at, (factors, lasts) in enumerate(kinds.values()):
            for trace, start, random in trials(traces, count, 5 * DAY):
                during = lasts | (trace.times < start + random.uniform(1, 10) * HOUR)
                values = trace.values * np.where(during, random.choice(factors), 1)
                output = run([altered(trace, values, start, start + 5 * DAY)], engine())
                apart = np.abs(openings(output, "drift")[:, None] - own[id(trace)])
                caused[at] += (apart > WITHIN).all(1).any()
        row(name, *(f"{share:.0%}" for share in caused / count))


def fleet(data: Path, stations: int = 30, days: int = 24, seeds: int = 4) -> None:
    """Every station gains log-normal noise on the same day."""
    row = table("σ", "Fleets with a `drift` within two days", "Series with one of their own")
    for sigma in (0.1, 0.15, 0.2, 0.3):
        whole = single = 0
        for seed in range(seeds):
            random, traces = np.random.default_rng(seed), simulated(stations, days, 10 + seed)
            start = traces[0].times[0] + random.uniform(days - 6, days - 2) * DAY
            noisy = [t.values * random.lognormal(0, sigma, len(t.values)) for t in traces]
            pairs = zip(traces, noisy, strict=True)
            output = run([altered(*pair, start, start + WITHIN) for pair in pairs], whole=True)
            whole += (openings(output, "drift", "*") > start).any()
            single += sum(
                (openings(output, "drift", str(n)) > start).any() for n in range(stations)
            )
        row(sigma, f"{whole} of {seeds}", f"{single / seeds / stations:.0%}")
    quiet = (run(simulated(20, 60, 20 + seed), whole=True) for seed in range(seeds))
    alarms = sum(len(openings(output, "drift", "*")) for output in quiet)
    print(f"\n{seeds} untouched fleets of 20 stations, 60 days each: {alarms} fleet drifts")
    quiet = (run(stationary(60, 21, 30 + seed), whole=True) for seed in range(seeds))
    alarms = sum(len(openings(output, "drift", "*")) for output in quiet)
    print(f"{seeds} fleets of 21 stationary series, 60 days each: {alarms} fleet drifts")

    # Real traffic whose weekends coincide: one trace, begun a week later for each station.
    cell = read(data / "one_cell.csv", "datausage", "")
    week, length = WEEK // cell.step, 60 * DAY // cell.step
    copies = [Trace("", cell.times[:length], cell.values[n * week :][:length]) for n in range(24)]
    alarms = len(openings(run(copies, whole=True), "drift", "*"))
    print(f"24 stretches of one_cell, 60 days each, as one fleet: {alarms} fleet drifts")


def cost() -> None:
    traces = simulated(48, 16, 0)
    run(traces[:1])  # compiles
    engine, spent = Engine(EngineSettings()), {}

    def timed(name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            start = time.thread_time_ns()
            result = work(*arguments, **named)
            spent[name] = spent.get(name, 0) + time.thread_time_ns() - start
            return result

        return call

    names = "calendar", "zeros", "seasonality", "changes", "spikes"
    names += "risk", "diagnosis", "reactions", "shifts", "drift"
    stages = {name: engine._stages[name] for name in names}
    for name, stage in stages.items():
        stage.update = timed(name, stage.update)
    engine._fleet.add = timed("fleet", engine._fleet.add)
    engine.step = timed("whole engine", engine.step)
    rows = len(run(traces, engine).forecasts)
    row = table("Stage", "ns of CPU a row", "Bytes a series")
    for name, nanoseconds in spent.items():
        arrays = stages[name].arrays().values() if name in stages else ()
        row(name, round(nanoseconds / rows), sum(array.itemsize for array in arrays) or "")


def main() -> None:
    parts = ["changes", "untouched", "incidents", "fleet", "cost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real traces")
    parser.add_argument("--trials", type=int, default=40, help="for each group and change")
    parser.add_argument("--explain-every", type=int, default=1)
    parser.add_argument(
        "--model", type=Path, help="a trained model; groups at other steps are left"
    )
    options = parser.parse_args()
    model = load_model(options.model) if options.model else None

    def engine() -> Engine:
        return Engine(EngineSettings(explain_every=options.explain_every), model)

    def fitting(sets: Groups) -> Groups:
        return {name: its for name, its in sets.items() if not model or its[0].step == model.step}

    chosen, sets = options.parts or parts, fitting(drift_groups(options.data))
    if "changes" in chosen:
        changes(sets, options.trials, engine)
    if "untouched" in chosen:
        untouched(sets | fitting(other_traces(options.data)), engine)
    if "incidents" in chosen:
        incidents(sets, options.trials, engine)
    if "fleet" in chosen:
        fleet(options.data)
    if "cost" in chosen:
        cost()


if __name__ == "__main__":
    main()
