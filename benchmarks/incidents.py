"""Outages, drops and surges through the whole engine, beside other detectors.

python -m benchmarks.incidents --data DIR [changes] [rates] [fleet] [nab]
"""

import argparse
import copy
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.alarms import PEERS, Make, Peer, alarms, compressed, fired, lowest_limit
from gafcast.daemon import replay
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.simulator import DEFAULT_KPIS, DERIVED_KPIS, simulate
from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.durations import DAY

FACTORS = (0.0, 0.3, 3.0)
WITHIN = 6  # samples
TRAFFIC = ("outage", "drop", "surge")
ALARMS = (*TRAFFIC, "spike")


class Trace(NamedTuple):
    name: str
    times: Ints
    values: Floats

    @property
    def step(self) -> int:
        return int(np.median(np.diff(self.times)))

    @property
    def days(self) -> float:
        return len(self.times) * self.step / DAY


def read(path: Path, column: str, name: str) -> Trace:
    frame = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    frame = frame.unique(frame.columns[0], keep="first", maintain_order=True)
    return Trace(
        name, frame[:, 0].dt.epoch("ms").to_numpy(), frame[column].to_numpy().astype(float)
    )


def real_traces(data: Path) -> tuple[list[Trace], list[Trace]]:
    """The four that the targets are stated on, and six others."""

    def station(name: str, kpi: str) -> Trace:
        return read(data / "barcelona" / f"{name}.csv", kpi, f"{name} `{kpi}`")

    def cell(back: int) -> Trace:
        whole = read(data / "one_cell.csv", "datausage", "")
        end = whole.times[-1] - back * DAY
        kept = (whole.times > end - 60 * DAY) & (whole.times <= end)
        name = f"one_cell, {back} days earlier" if back else "one_cell, last 60 days"
        return Trace(name, whole.times[kept], whole.values[kept])

    main = [("LesCorts", "down"), ("PobleSec", "down"), ("PobleSec", "rnti_count")]
    others = [("LesCorts", "rnti_count"), ("LesCorts", "up"), ("PobleSec", "up")]
    return (
        [*(station(*each) for each in main), cell(0)],
        [*(station(*each) for each in others), cell(60), cell(120), cell(180)],
    )


def engine_for(trace: Trace, **settings: float) -> Engine:
    engine = Engine(EngineSettings.of(**settings))
    engine.admit([(trace.name, "value")], np.array([trace.step]))
    return engine


def feed(engine: Engine, times: Ints, values: Floats) -> Output:
    return engine.step(Samples(np.zeros(len(times), np.int32), times, values))


def opened(output: Output, kinds: tuple[str, ...] = TRAFFIC) -> list[int]:
    """When incidents opened. An update of one that was open already does not count."""
    events = (e for e in output.events if e.state == "open" and e.kind in kinds)
    return [round(event.time.timestamp() * 1000) for event in events]


def shifts(output: Output) -> Floats:
    """For every sample; 0 where it is undefined."""
    found = np.zeros(len(output.statuses))
    found[output.statuses == 0] = output.forecasts.frame()["shift"].fill_null(0).to_numpy()
    return found


class Trial(NamedTuple):
    trace: Trace
    points: list[int]
    caught: Floats  # by gafcast: the share for each factor
    incidents: int  # on the untouched trace
    signals: dict[str, Floats]  # for the peers, untouched
    changed: dict[str, Floats]  # and from each point on: [point, factor, sample]


def plant(trace: Trace, count: int, seed: int) -> Trial:
    """At each point, a copy of the engine goes on with each changed trace."""
    _, times, values = trace
    # Inside LesCorts' own outage there is nothing left to multiply.
    later = np.flatnonzero((times >= times[0] + 2 * DAY) & (np.roll(values, 1) + values > 0))
    points = np.sort(np.random.default_rng(seed).choice(later[:-WITHIN], count, False)).tolist()
    engine, fork, outputs = engine_for(trace), engine_for(trace), []
    caught, shift = np.zeros((count, len(FACTORS))), np.zeros((count, len(FACTORS), WITHIN))
    for at, (before, point) in enumerate(zip([0, *points], points, strict=False)):
        outputs.append(feed(engine, times[before:point], values[before:point]))
        ahead = slice(point, point + WITHIN)
        for which, factor in enumerate(FACTORS):
            fork.restore(*copy.deepcopy(engine.dump()))
            output = feed(fork, times[ahead], factor * values[ahead])
            caught[at, which] = bool(opened(output, ("surge",) if factor > 1 else TRAFFIC[:2]))
            shift[at, which] = shifts(output)
    outputs.append(feed(engine, times[points[-1] :], values[points[-1] :]))
    changed = values[np.add.outer(points, np.arange(WITHIN))][:, None] * np.c_[list(FACTORS)]
    return Trial(
        trace,
        points,
        caught.mean(axis=0),
        sum(len(opened(output)) for output in outputs),
        {"level": compressed(values, values), "shift": np.concatenate(list(map(shifts, outputs)))},
        {"level": compressed(changed, values), "shift": shift},
    )


def peer_catches(trial: Trial, peer: Peer, make: Make, rate: float) -> Floats:
    """The share caught for each factor, then alarms a day, at the best limit for this trace."""
    signal, days = trial.signals[peer.signal], trial.trace.days
    limit = lowest_limit(peer, lambda x: len(alarms(make(x), signal)) > np.ceil(rate * days))
    detector, caught = make(limit), []
    for before, point, changed in zip(
        [0, *trial.points], trial.points, trial.changed[peer.signal], strict=False
    ):
        fired(detector, signal[before:point])
        caught.append([bool(fired(copy.deepcopy(detector), each)) for each in changed])
    return np.r_[np.mean(caught, axis=0), len(alarms(make(limit), signal)) / days]


def print_catches(name: str, figures: Floats) -> None:
    shares = " | ".join(f"{share:.1%}" for share in (figures[:3].mean(), *figures[:3]))
    print(f"| {name} | {shares} | {figures[3]:.2f} |", flush=True)


def changes(options: argparse.Namespace) -> None:
    main, others = (
        [plant(t, options.points, options.seed) for t in traces]
        for traces in real_traces(options.data)
    )
    header = "\n| {} | All | ×0 | ×0.3 | ×3 | Untouched, a day |\n|---|---|---|---|---|---|"
    own = {t.trace.name: np.r_[t.caught, t.incidents / t.trace.days] for t in main + others}
    print(header.format("Trace"))
    for name, figures in own.items():
        print_catches(name, figures)

    print(header.format("Detector"))
    mean = np.mean([own[trial.trace.name] for trial in main], axis=0)
    print_catches("gafcast", mean)
    for name, peer in PEERS.items() if options.peers else ():
        # Each trace gets the variant and the limit that suit it best.
        tried = ([peer_catches(t, peer, make, mean[3]) for make in peer.variants] for t in main)
        print_catches(name, np.mean([max(each, key=lambda f: f[:3].sum()) for each in tried], 0))


def healthy(
    stations: int, kpis: Sequence[str] = DEFAULT_KPIS, **settings: float
) -> Iterator[pl.DataFrame]:
    """The events of a simulated month without incidents, a hundred stations at a time."""
    for first in range(0, stations, 100):
        fleet = simulate(
            min(100, stations - first), 30, seed=7, incidents=False, kpis=kpis, first=first
        )
        yield replay(fleet, **settings).events


def rates(options: argparse.Namespace) -> None:
    traces = [trace for group in real_traces(options.data) for trace in group]
    print("\n| Asked | Simulated | Real, median | Real, range |\n|---|---|---|---|")
    for rate in (0.1, 0.3, 1, 3, 10, 30, 100):
        events = pl.concat(healthy(50, warnings_per_week=rate), how="diagonal")
        count = events.filter(pl.col("kind").is_in(TRAFFIC[1:]), state="open").height
        real = [
            7
            * len(opened(feed(engine_for(t, warnings_per_week=rate), *t[1:]), TRAFFIC[1:]))
            / t.days
            for t in traces
        ]
        spread = f"{np.median(real):.1f} | {min(real):.1f} to {max(real):.1f}"
        print(f"| {rate} | {count / 100 * 7 / 30:.2f} | {spread} |", flush=True)


def fleet(options: argparse.Namespace) -> None:
    events = pl.concat(healthy(options.stations, (*DEFAULT_KPIS, *DERIVED_KPIS)), how="diagonal")
    worst = pl.col("severity").sort_by(pl.col("severity") == "critical").last()
    incidents = events.group_by("id").agg(pl.col("kpi", "kind").last(), worst)
    print(f"\n{options.stations:,} healthy simulated stations, 30 days: incidents a series a week")
    for (kpi, kind, severity), count in sorted(Counter(incidents.drop("id").rows()).items()):
        print(f"  {kpi}, {kind}, {severity}: {count / options.stations * 7 / 30:.2f} ({count:,})")
    print(f"  critical: {(incidents['severity'] == 'critical').sum()}")


def nab(options: argparse.Namespace) -> None:
    labels = json.loads((options.data / "nab/labels/combined_windows.json").read_text())
    labels = {Path(name).name: spans for name, spans in labels.items()}
    traces = [
        read(path, "value", path.name) for path in sorted((options.data / "nab").glob("*.csv"))
    ]
    outputs = [feed(engine_for(trace), trace.times, trace.values) for trace in traces]

    def stamp(text: str) -> float:
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000

    windows = [
        np.reshape([list(map(stamp, span)) for span in labels[t.name]], (-1, 2)) for t in traces
    ]

    def score(times: list[Ints]) -> tuple[int, int]:
        """Windows with an alarm, and alarms in no window."""
        inside = [(w[:, :1] <= at) & (at <= w[:, 1:]) for w, at in zip(windows, times, strict=True)]
        return sum(i.any(axis=1).sum() for i in inside), sum((~i.any(axis=0)).sum() for i in inside)

    caught, outside = score([np.array(opened(output, ALARMS)) for output in outputs])
    days = sum(trace.days for trace in traces)
    print(
        f"\n| {days:.0f} days | Windows caught, of {sum(map(len, windows))} | Alarms outside them |"
    )
    print(f"|---|---|---|\n| gafcast | {caught} | {outside} |")
    levels = [compressed(trace.values, trace.values) for trace in traces]
    # The series differ widely, so one limit for all is set in each one's own deviations.
    signals = {"level": [x / (2 * x.std()) for x in levels], "shift": list(map(shifts, outputs))}
    for name, peer in PEERS.items() if options.peers else ():

        def result(make: Make, limit: float, peer: Peer = peer) -> tuple[int, int]:
            pairs = zip(traces, signals[peer.signal], strict=True)
            return score([trace.times[alarms(make(limit), signal)] for trace, signal in pairs])

        best = max(
            result(make, lowest_limit(peer, lambda x, make=make: result(make, x)[1] > outside))
            for make in peer.variants
        )
        print(f"| {name} | {best[0]} | {best[1]} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (changes, rates, fleet, nab)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--points", type=int, default=300, help="points of change in each trace")
    parser.add_argument("--stations", type=int, default=1000, help="in the healthy fleet")
    parser.add_argument("--peers", action="store_true", help="run the other detectors too: slow")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part called {unknown.pop()}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
