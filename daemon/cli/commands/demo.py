import shlex
import sys

import polars as pl

from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.playback.folder import REPORT, play_into_folder
from gafcast.daemon.playback.printing import ProblemPrinter, print_summary
from gafcast.daemon.playback.watching import watched
from gafcast.daemon.process.terminal import explain_first_wait, out
from gafcast.daemon.settings.demo import DemoSettings
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.daemon.simulator import simulate
from gafcast.daemon.simulator.network import inventory_of, with_network_faults


def main(settings: DemoSettings) -> None:
    explain_first_wait()
    engine = start_engine(settings)
    out.print(
        f"Simulating {settings.stations:,} stations for {settings.days:g} days, "
        f"with --warnings-per-week {settings.warnings_per_week:g}."
    )
    fleet = simulate(settings.stations, settings.days, settings.seed, step=engine.default_step)
    fleet, inventory = with_network_faults(fleet, settings.days), inventory_of(settings.stations)
    if not settings.inventory:
        engine.use_inventory(inventory)
    trace = read_trace(fleet, TraceSettings.of())
    with watched(settings, sys.stdout.isatty(), trace) as watchers:
        summary = play_into_folder(trace, engine, settings, [*watchers, ProblemPrinter()])
        fleet.write_parquet(settings.out / "simulated.parquet")  # to try the other commands on
        rows = [{"station": station, **labels} for station, labels in inventory.items()]
        pl.DataFrame(rows).write_csv(settings.out / "simulated-inventory.csv")
        out.print()
        print_summary(summary, settings.out)
    if not sys.stdout.isatty():
        files = (settings.out / name for name in ("simulated.parquet", "simulated-inventory.csv"))
        simulated = " --inventory ".join(shlex.quote(str(file)) for file in files)
        report = "" if settings.no_report else f"Open {settings.out / REPORT} in a browser. "
        out.print(
            f"The output is not a terminal, so no page was served. {report}"
            f"For the live page, run: gafcast replay {simulated} --serve",
            soft_wrap=True,
        )
