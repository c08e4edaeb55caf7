"""gafcast's speed through every interface, each row beside its peer or limit from the same run."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import kafka_speed, network_speed, online_speed, published, replay
from benchmarks.networks import barcelona


class Row(NamedTuple):
    work: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None


def at_least(work: str, ours: str, against: str, times: float, target: float) -> Row:
    result = f"{times:,.{2 if times < 10 else 0}f}×"
    return Row(work, ours, against, result, f"≥ {target:,g}×", times >= target)


def within(work: str, ours: float, usual: float, target: float | None) -> Row:
    row = Row(work, f"{ours:.2f} µs", f"wide Parquet, {usual:.2f} µs", f"{ours / usual:.2f}×")
    return row._replace(target=f"≤ {target}×", met=ours <= target * usual) if target else row


def replays(given: argparse.Namespace) -> Iterator[Row]:
    costs = replay.measure(given.seed)
    for shape, series in (("wide", "1,000"), ("long", "10")):
        work, peer = f"replay, 2 million rows, {series} series", f"pyts, {costs['pyts']:.0f} µs"
        yield at_least(work, f"{costs[shape]:.2f} µs", peer, costs["pyts"] / costs[shape], 100)
    yield within("the same from CSV", costs["csv"], costs["wide"], 1.5)
    yield within("the same from a data frame", costs["python"], costs["wide"], 1.5)
    yield within("the same with the report", costs["report"], costs["wide"], None)

    large = replay.measure_large(given.seed)
    yield within("20 million rows, 10,000 series", large["cpu"], costs["wide"], None)
    one, two = large["one core"], large["two cores"]
    yield at_least("the same on two cores", f"{two:.1f} s", f"one, {one:.1f} s", one / two, 1.7)


def starts(given: argparse.Namespace) -> Iterator[Row]:
    times = replay.measure_start(given.seed)
    for name, work, limit in (
        ("help", "gafcast --help", 0.3),
        ("small", "replay, 1,000 rows", 2),
        ("first", "the same on first use", 20),
    ):
        yield Row(work, f"{times[name]:.2f} s", target=f"≤ {limit} s", met=times[name] <= limit)


def models(given: argparse.Namespace) -> Iterator[Row]:
    if not given.data:
        yield Row("DLinear and online", "not run: needs --data")
        return
    ours, theirs = published.measure(given.data)
    work, peer = "DLinear's forecast, SHAP and correlation", f"as published, {theirs:.2f} s"
    yield at_least(work, f"{ours * 1e6:.2f} µs", peer, theirs / ours, 50_000)

    found = online_speed.measure(given.data)
    error, peer_error = found.mean_errors
    row = at_least(
        "the online forecaster",
        f"{found.online_cost:.2f} µs, MAE {error:.3f}",
        f"SNARIMAX, {found.snarimax_cost:.0f} µs, MAE {peer_error:.3f}",
        found.times_as_fast,
        10,
    )
    yield row._replace(met=row.met and error < peer_error)


def networks(given: argparse.Namespace) -> Iterator[Row]:
    if not (given.data and given.peer):
        yield Row("PatchTST", "not run: needs --data and --peer")
        return
    for name, race in network_speed.forecast_speed(given.peer, barcelona(given.data)[-1]).items():
        work, peer = f"10,000 forecasts, {name}", f"neuralforecast, {race.peer:.2f} s"
        yield at_least(work, f"{race.ours:.2f} s", peer, race.peer / race.ours, 2)


def kafka(given: argparse.Namespace) -> Iterator[Row]:
    figures = kafka_speed.measure(given.kafka)
    for command, peer in (("run", "bare loop"), ("feed", "bare producer")):
        ours, theirs = (figures[f"{name}, messages a second"] for name in (command, peer))
        against = f"{peer}, {theirs:,.0f}/s"
        yield at_least(command, f"{ours:,.0f}/s", against, ours / theirs, 0.75)
    p99 = figures["latency p99, ms"]
    yield Row("sample in to forecast out, p99", f"{p99:.0f} ms", target="≤ 250 ms", met=p99 < 250)


PARTS = {part.__name__: part for part in (replays, starts, models, networks, kafka)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real traces")
    parser.add_argument("--peer", type=Path, help="a Python that has neuralforecast")
    parser.add_argument("--kafka", help="a broker to use, in place of starting one")
    parser.add_argument("--seed", type=int, default=7, help="of the simulated fleets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    print("| Work | gafcast | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for name in given.only:
        for *cells, met in PARTS[name](given):
            print(
                "|",
                " | ".join([*cells, {True: "yes", False: "**no**", None: ""}[met]]),
                "|",
                flush=True,
            )
