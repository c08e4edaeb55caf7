from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.playback.folder import play_into_folder, refuse_to_overwrite
from gafcast.daemon.playback.printing import EventPrinter, print_summary
from gafcast.daemon.playback.watching import watched
from gafcast.daemon.process.terminal import explain_first_wait, print_notes
from gafcast.daemon.settings.kpis import EVERY_KPI
from gafcast.daemon.settings.replay import ReplaySettings


def main(settings: ReplaySettings) -> None:
    explain_first_wait()
    refuse_to_overwrite(settings.files, settings.out)
    engine = start_engine(settings, settings.timezone)
    trace = read_trace(settings.files, settings)
    unused = settings.bad.keys() - {kpi.casefold() for _, kpi in trace.keys} - {EVERY_KPI}
    print_notes([*trace.notes, *(f"--bad names {kpi!r}, which is no KPI here" for kpi in unused)])
    with watched(settings, settings.serve, trace) as watchers:
        if settings.speed:
            watchers.append(EventPrinter())
        print_summary(play_into_folder(trace, engine, settings, watchers), settings.out)
