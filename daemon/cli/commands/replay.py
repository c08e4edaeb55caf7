import sys

from gafcast.daemon.inputs.startup import start_engine, unused_options
from gafcast.daemon.inputs.traces import plan_trace, read_trace
from gafcast.daemon.playback.folder import play_into_folder, refuse_to_overwrite
from gafcast.daemon.playback.printing import ProblemPrinter, print_summary
from gafcast.daemon.playback.watching import watched
from gafcast.daemon.process.terminal import explain_first_wait, print_notes
from gafcast.daemon.settings.replay import ReplaySettings


def main(settings: ReplaySettings) -> None:
    if settings.plan:
        sys.stdout.write(plan_trace(settings.files, settings))
        return
    explain_first_wait()
    refuse_to_overwrite(settings.files, settings.out)
    engine = start_engine(settings, settings.timezone)
    trace = read_trace(settings.files, settings)
    print_notes([*trace.notes, *unused_options(engine, trace.keys, settings.timezone)])
    with watched(settings, settings.serve, trace) as watchers:
        if settings.speed:
            watchers.append(ProblemPrinter())
        print_summary(play_into_folder(trace, engine, settings, watchers), settings.out)
