"""SIGTERM and SIGINT stop the daemon, and SIGHUP reloads. The loop acts on them between turns."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self


@dataclass(slots=True)
class Signals:
    stop: bool = False
    reload: bool = False
    starting: bool = True  # there is nothing to save yet, so a stop need not wait for a compile

    def listen(self) -> Self:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: setattr(self, "reload", True))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # held since the start
        return self

    def _stop(self, *_: object) -> None:
        first, self.stop = not self.stop, True
        if self.starting and first:
            sys.exit(0)


@contextmanager
def reloads_held() -> Iterator[None]:
    """A process started meanwhile gets no SIGHUP until it listens for it."""
    if not hasattr(signal, "SIGHUP"):
        yield
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
