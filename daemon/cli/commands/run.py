"""`gafcast run`: the daemon."""

from gafcast.daemon.settings.run import RunSettings
from gafcast.daemon.stream.signals import Signals


def main(settings: RunSettings) -> None:
    signals = Signals().listen()  # before the slow imports, so that an early SIGHUP does not kill

    from gafcast.daemon.stream.workers import supervise, work

    (work if settings.workers == 1 else supervise)(settings, signals)
