"""Gives a simulated fleet an inventory, and faults that only the whole network's view explains."""

import polars as pl

from gafcast.analyzer.problems.records import Inventory
from gafcast.daemon.simulator import START, station_name
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

SITE, HUB = 3, 6  # stations in each
REGIONS = "north", "south"
FAILED_HUB, SLEEPING_CELL = 2, 19  # by index; past the stations that have incidents of their own


def inventory_of(stations: int) -> Inventory:
    hubs = -(-stations // HUB)
    return {
        station_name(index): {
            "site": f"S{index // SITE + 1}",
            "hub": f"H{index // HUB + 1}",
            "region": REGIONS[index // HUB * len(REGIONS) // hubs],
        }
        for index in range(stations)
    }


def with_network_faults(fleet: pl.DataFrame, days: float) -> pl.DataFrame:
    """A hub fails, and later a cell keeps its users but carries a twentieth of its downlink."""

    def during(share: float, hour: float, length: int) -> pl.Expr:
        start = START + int(share * days) * DAY + int(hour * HOUR)
        return pl.col("time").dt.epoch("ms").is_between(start, start + length, closed="left")

    hub = [station_name(FAILED_HUB * HUB + index) for index in range(HUB)]
    failed = pl.col("station").is_in(hub) & during(0.7, 14, 90 * MINUTE)
    sleeping = (pl.col("station") == station_name(SLEEPING_CELL)) & (pl.col("kpi") == "downlink")
    factor = pl.when(failed).then(0.0).when(sleeping & during(0.82, 16, 3 * HOUR)).then(0.05)
    return fleet.with_columns(value=(pl.col("value") * factor.otherwise(1.0)).round())
