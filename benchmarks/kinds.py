"""Kinds of KPI: what real ratios are taken for, what pages among them, and the simulated cases."""

import argparse
from pathlib import Path

import polars as pl

from gafcast.daemon import replay

TRAFFIC = pl.col("kind").is_in(["outage", "drop", "surge"]) & (pl.col("severity") != "info")


def incidents_of(events: pl.DataFrame) -> pl.DataFrame:
    last = pl.when(pl.col("state").last() == "close").then(pl.col("time").last())
    return (
        events.filter(TRAFFIC)
        .group_by("id", "station", "kpi", maintain_order=True)
        .agg(
            pl.col("kind").last(),
            pl.col("since").min(),
            pl.col("reason").last(),
            opened=pl.col("time").first(),
            until=last,
            critical=(pl.col("severity") == "critical").any(),
        )
    )


def real_ratios(data: Path) -> None:
    samples = pl.read_parquet(data / "fleets/lte_ratios.parquet")
    forecasts, events, _ = replay(samples)
    incidents = incidents_of(events)
    low = samples.filter(pl.col("value") < 0.5, kpi="CELL_AVAILABILITY_RATIO")
    within = pl.col("time").is_between("since", pl.col("until").fill_null(pl.col("time")))
    covered = low.join(incidents, ["station", "kpi"]).filter(within).unique(["station", "time"])
    print(f"Hours with availability under 50%: {len(low)}, of which {len(covered)} in an incident")

    kinds = forecasts.group_by("station", "kpi").agg(pl.col("kpi_kind").last())
    taken = kinds.group_by("kpi").agg(pl.col("kpi_kind").sort().str.slice(0, 1).str.join())
    counts = incidents.group_by("kpi").agg(incidents=pl.len(), critical=pl.col("critical").sum())
    print(taken.join(counts, "kpi", "left").fill_null(0).sort("critical", descending=True))
    print(f"In all: {len(incidents)} incidents, {incidents['critical'].sum()} critical")


def simulated(data: Path) -> None:
    for name in ("success_rate", "counters"):
        forecasts, events, _ = replay(data / f"situations/{name}.parquet")
        highest = forecasts.filter(pl.col("kpi_kind") != "volume")["upper"].max()
        print(f"{name}: once the kind is known, the highest upper bound is {highest:.6g}")
        print(incidents_of(events).drop("id", "kpi").sort("station", "since"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real traces")
    folder = parser.parse_args().data
    with pl.Config(tbl_rows=-1, tbl_width_chars=160, fmt_str_lengths=50):
        real_ratios(folder)
        simulated(folder)
