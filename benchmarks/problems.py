"""The network stage: grouping, pages on real counters, pooled losses, and its cost.

python -m benchmarks.problems --data DIR [faults] [counters] [pooled] [cost] [storm]
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from datetime import date
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import polars as pl

from gafcast.analyzer.problems.digest import ROW, Digest, IncidentEvent
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples, as_time
from gafcast.daemon.network import Digester, NetworkStage
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.daemon.simulator import START, STEP, simulate, station_name
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE, WEEK


class Fleet(NamedTuple):
    keys: list
    values: np.ndarray  # [slots, series]; NaN where nothing is sent
    start: int
    step: int

    @classmethod
    def of(cls, frame: pl.DataFrame, step: int) -> "Fleet":
        keys = frame.select("station", "kpi").unique().sort("station", "kpi").with_row_index("at")
        frame = frame.join(keys, ["station", "kpi"])
        times = frame["time"].dt.epoch("ms").to_numpy()
        slots = (times - times.min()) // step
        values = np.full((slots.max() + 1, keys.height), np.nan)
        values[slots, frame["at"].to_numpy()] = frame["value"].to_numpy()
        return cls(keys.drop("at").rows(), values, int(times.min()), step)

    def columns(self, stations) -> np.ndarray:
        return np.isin([station for station, _ in self.keys], list(stations))


class Network:
    """One engine and the stage, as in `replay`, which can be forked to try a fault."""

    def __init__(self, fleet: Fleet, inventory, restate: bool = False, **options) -> None:
        self.fleet, self.inventory, self.options, self.slot = fleet, inventory, options, 0
        self.engine = Engine(EngineSettings.of(**options))
        self.stage = NetworkStage(fleet.step, inventory)
        self.digester = Digester(self.engine, fleet.step, restate)
        self.series = self.engine.admit(fleet.keys, np.full(len(fleet.keys), fleet.step))
        self.cpu, self.wire = Counter(), restate

    def fork(self) -> "Network":
        twin = Network(self.fleet, self.inventory, **self.options)
        twin.engine.restore(*deepcopy(self.engine.dump()))
        twin.stage.restore(*deepcopy(self.stage.dump()))
        twin.slot = self.slot
        return twin

    def play(self, slots: int, values=None, batch: int = 200_000) -> list:
        fleet, updates = self.fleet, []
        values = fleet.values[self.slot : self.slot + slots] if values is None else values
        rows, columns = np.nonzero(~np.isnan(values))
        times = fleet.start + fleet.step * (self.slot + rows)
        whole = Samples(self.series[columns], times, values[rows, columns])
        for at in range(0, len(rows), batch):
            began, samples = time.thread_time(), whole.take(slice(at, at + batch))
            output = self.engine.step(samples)
            stepped = time.thread_time()
            digest = self.digester.digest(samples, output, output.events)
            if self.wire:
                digest = msgspec.msgpack.decode(msgspec.msgpack.encode(digest), type=Digest)
            updates += self.stage.take(digest).problems
            self.cpu.update(engine=stepped - began, stage=time.thread_time() - stepped)
        self.slot += slots
        return updates


def inventory_of(regions: int, hubs: int, sites: int) -> dict:
    """So many of each in the next, with 3 cells a site. `software` cuts across them all."""
    count = regions * hubs * sites * 3
    versions = np.random.default_rng(0).integers(6, size=count)
    return {
        station_name(at): {
            "site": f"S{at // 3}",
            "hub": f"H{at // (3 * sites)}",
            "region": f"R{at // (3 * sites * hubs)}",
            "software": f"V{versions[at]}",
        }
        for at in range(count)
    }


class Fault(NamedTuple):
    label: str
    value: str
    delays: dict[str, int]  # slots, for each station that it strikes
    factor: float  # NaN: they stop sending
    partial: bool
    ragged: bool


def _random_fault(random, inventory) -> Fault:
    label = str(random.choice(["site", "hub", "region", "software"]))
    value = str(random.choice(sorted({labels[label] for labels in inventory.values()})))
    stations = [station for station, labels in inventory.items() if labels[label] == value]
    partial, ragged = random.random(2) < 0.35
    count = round(len(stations) * random.uniform(0.6, 0.9)) if partial else len(stations)
    struck = random.choice(stations, count, replace=False).tolist()
    delays = random.integers(4 if ragged else 1, size=count)
    factor = float(random.choice([0, 0, 0.05, 0.2, np.nan]))
    delays = dict(zip(struck, (delays - delays.min()).tolist(), strict=True))
    return Fault(label, value, delays, factor, bool(partial), bool(ragged))


def _episodes(random, inventory, count: int) -> Iterator[list[Fault]]:
    """One in four has two faults at once, neither of them mostly inside the other's scope."""

    def inside(fault, other):
        return np.mean([inventory[s][other.label] == other.value for s in fault.delays]) >= 0.5

    while count > 0:
        faults = [_random_fault(random, inventory) for _ in range(1 + (random.random() < 0.25))]
        if len(faults) == 1 or not (inside(*faults) or inside(*faults[::-1])):
            yield faults[:count]
            count -= len(faults)


def faults(count: int = 500, seed: int = 1, verbose: bool = False) -> None:
    inventory, random = inventory_of(4, 5, 6), np.random.default_rng(seed)
    fleet = Fleet.of(simulate(len(inventory), 7, seed, incidents=False), STEP)
    network = Network(fleet, inventory, window=60)
    network.play(3 * DAY // STEP)
    right, tried = Counter(), Counter()
    for episode in _episodes(random, inventory, count):
        network.play(3)
        while not 6 * HOUR <= (START + network.slot * STEP) % DAY <= 23 * HOUR:
            network.play(20)  # some cells sleep at night, and cannot fail
        start, values = START + network.slot * STEP, fleet.values[network.slot :][:16].copy()
        for fault in episode:
            for station, delay in fault.delays.items():
                at = 2 * (int(station[4:]) - 1)
                values[delay:, at : at + 2] *= fault.factor
        updates = network.fork().play(16, values)
        latest = {update.problem.id: update for update in updates}.values()
        opened = {u.problem.id for u in updates if u.problem.state == "open" and _new(u, start)}
        for fault in episode:
            own = fault.delays.keys() - {s for f in episode if f is not fault for s in f.delays}
            found = [
                update.problem
                for update in latest
                if update.problem.id in opened or not update.problem.merged_into
                if any(_shows(incident, fault, own, start) for incident in update.incidents)
            ]
            good = [problem.scope for problem in found] == [{fault.label: fault.value}]
            traits = {"all": True, fault.label: True, "overlapping": len(episode) > 1}
            traits |= {"partial": fault.partial, "ragged": fault.ragged}
            for trait in filter(traits.get, traits):
                tried[trait] += 1
                right[trait] += good
            if verbose and not good:
                others = [(f.value, f.factor) for f in episode if f is not fault]
                told = [(*p.scope.values(), p.stations, p.reason) for p in found]
                print(fault.value, sorted(fault.delays.values())[:9], fault.factor, others, told)
    print("| Faults | Tried | One problem, with the right scope |\n|---|---|---|")
    for trait in sorted(tried):
        print(f"| {trait} | {tried[trait]} | {right[trait] / tried[trait]:.1%} |")


def _new(update, start: int) -> bool:
    return as_time(update.problem.time) > start


def _shows(incident, fault: Fault, stations, start: int) -> bool:
    kinds = ("silent",) if np.isnan(fault.factor) else ("outage", "drop")
    return (
        incident.station in stations
        and incident.kind in kinds
        and not incident.effect
        and (incident.until is None or incident.until > start + 8 * STEP)
    )


def _real(data: Path, name: str, step: int, kpi: str | None = None) -> Fleet:
    frame = pl.read_parquet(data / "fleets" / f"{name}.parquet")
    return Fleet.of(frame.filter(kpi=kpi) if kpi else frame, step)


def _zoned(zone: str) -> dict:
    return {"timezone": zone} if "timezone" in EngineSettings.model_fields else {}


def counters(data: Path) -> None:
    fleet, zone = _real(data, "lte_counters", HOUR), "Asia/Shanghai"
    network = Network(fleet, {}, **_zoned(zone))
    updates = network.play(len(fleet.values)) + network.stage.finish().problems
    critical = [update for update in updates if update.problem.severity == "critical"]
    incidents = {incident.id for update in updates for incident in update.incidents}
    print(
        f"{len({u.problem.id for u in updates})} problems, "
        f"{len({u.problem.id for u in critical})} of them critical, "
        f"with {len(incidents):,} incidents."
    )
    for station, day in (("26019051", 20), ("26019051", 21), ("26019045", 22)):
        paged = any(
            update.problem.time.astimezone(ZoneInfo(zone)).date() == date(2021, 9, day)
            and update.problem.state != "close"
            and (
                update.problem.scope == {"station": station}
                or any(i.station == station and i.kind == "outage" for i in update.incidents)
            )
            for update in critical
        )
        print(f"The outage of {station} on 09-{day} {'pages' if paged else 'DOES NOT PAGE'}.")


def pooled(data: Path, splits: int = 6, seed: int = 0) -> None:
    print("| Fleet | Trials | Area caught | Network caught | Untouched area, a week |")
    print("|---|---|---|---|---|")
    for name, kpi, step, zone, factor, samples in (
        ("milan", None, 10 * MINUTE, "Europe/Rome", 0.75, 6),
        ("lte_counters", "avg_users", HOUR, "Asia/Shanghai", 0.6, 3),
    ):
        fleet, random = _real(data, name, step, kpi), np.random.default_rng(seed)
        stations, first = [station for station, _ in fleet.keys], 14 * DAY // step
        caught, whole, alarms = [], [], 0
        for _ in range(splits):
            areas = dict(zip(random.permutation(stations).tolist(), "ABC" * 99, strict=False))
            network = Network(fleet, {s: {"area": a} for s, a in areas.items()}, **_zoned(zone))
            network.play(first)
            updates = []
            starts = random.choice(np.arange(first, len(fleet.values) - 8), 30, replace=False)
            for slot in np.sort(starts).tolist():
                updates += network.play(slot - network.slot)
                area = str(random.choice(list("ABC")))
                for scope, tally in (({"area": area}, caught), ({}, whole)):
                    values = fleet.values[slot : slot + samples].copy()
                    struck = [s for s in stations if not scope or areas[s] == area]
                    values[:, fleet.columns(struck)] *= factor
                    twin = network.fork()
                    told = twin.play(samples, values) + twin.stage.finish().problems
                    since = fleet.start + slot * step
                    tally.append(
                        any(
                            p.scope == scope and p.state != "close" and as_time(p.time) >= since
                            for p, _ in told
                            if {"drop", "outage"} & set(p.kinds)
                        )
                    )
            updates += network.play(len(fleet.values) - network.slot)
            alarms += len({p.id for p, _ in updates if "area" in p.scope})
        weeks = 3 * splits * (len(fleet.values) - first) * step / WEEK
        row = name, len(caught), f"{np.mean(caught):.0%}", f"{np.mean(whole):.0%}"
        print("| {} | {} | {} | {} | {:.2f} |".format(*row, alarms / weeks))


def cost() -> None:
    """Against the engine alone, which is less than a step of either command."""
    print("| Work | Engine, ns a sample | Network stage | Share |\n|---|---|---|---|")
    for name, shape, days, batch, wire in (
        ("`replay`, 6 series for a year", (1, 1, 1), 365, 100_000, False),
        ("`replay`, 720 series", (4, 5, 6), 8, 100_000, False),
        ("`run`, 6,000 series", (4, 10, 25), 2.5, 6000, True),
    ):
        inventory = inventory_of(*shape)
        fleet = Fleet.of(simulate(len(inventory), days, 0), STEP)
        network = Network(fleet, inventory, restate=wire)
        warm = len(fleet.values) * 3 // 5
        network.play(warm)
        network.cpu.clear()
        network.play(len(fleet.values) - warm, batch=batch)
        engine, stage = (1e9 * network.cpu[x] / fleet.values[warm:].size for x in network.cpu)
        print(f"| {name} | {engine:,.0f} | {stage:,.0f} | {stage / engine:.1%} |")


def storm() -> None:
    """Outages that begin over three slots and end together: of hubs, and of scattered sites."""
    inventory = inventory_of(3, 120, 100)
    stations, kpis = list(inventory), ("downlink", "users", "uplink")
    print("| Incidents | Whole hubs, µs each | Scattered sites | Problems |\n|---|---|---|---|")
    for count in (1000, 10_000, 100_000):
        sites = np.random.default_rng(0).permutation(len(stations) // 3)[: count // 9]
        scattered = [stations[3 * site + cell] for site in sites for cell in range(3)]
        results = [_storm(inventory, s, kpis) for s in (stations[: count // 3], scattered)]
        (region, few), (spread, many) = ((1e6 * cpu / count, told) for cpu, told in results)
        print(f"| {count:,} | {region:.0f} | {spread:.0f} | {few} and {many:,} |")


def _storm(inventory, struck, kpis) -> tuple[float, int]:
    stage, slot = NetworkStage(STEP, inventory), START // STEP
    names = [(station, kpi) for station in inventory for kpi in kpis]
    rows = np.zeros(len(names), ROW)
    rows["series"], rows["slot"] = range(len(names)), slot
    first = Digest(clock=START, complete=START + STEP - 1, series=len(names), rows=rows.tobytes())
    first.numbers, (first.stations, first.kpis) = rows["series"].tolist(), zip(*names, strict=True)
    stage.take(first)

    def events(state, at, chosen):
        time, reason = START + at * STEP, "recovered" if state == "close" else None
        told = [
            IncidentEvent(s + k, s, k, "outage", state, reason, "critical", time, START, 9.0, 0.0)
            for s in chosen
            for k in kpis
        ]
        return Digest(clock=time, complete=time + STEP - 1, series=len(names), events=told)

    digests = [events("open", 1 + third, struck[third::3]) for third in range(3)]
    digests.append(events("close", 9, struck))
    began = time.thread_time()
    updates = [update for digest in digests for update in stage.take(digest).problems]
    cpu = time.thread_time() - began
    return cpu, sum(p.state == "close" and not p.merged_into for p, _ in updates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder that holds fleets/.")
    parser.add_argument(
        "parts", nargs="*", default=["faults", "counters", "pooled", "cost", "storm"]
    )
    options = parser.parse_args()
    simulated, real = (faults, cost, storm), (counters, pooled)
    for part in (*simulated, *real):
        if part.__name__ in options.parts:
            if part in real and not options.data:
                parser.error(f"{part.__name__} needs --data")
            part(options.data) if part in real else part()
            print()


if __name__ == "__main__":
    main()
