"""SIGTERM and SIGINT stop the daemon, and SIGHUP reloads. The loop acts on them between turns."""

import signal
from dataclasses import dataclass
from typing import Self


@dataclass(slots=True)
class Signals:
    stop: bool = False
    reload: bool = False

    def listen(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stop", True))
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: setattr(self, "reload", True))
        return self
