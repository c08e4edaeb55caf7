"""A window's Gramian Angular Field in full, from pyts, to look at. The engine never builds it.

Importing pyts compiles all its loops: some 20 s and 300 MB, under numba's global lock. So it runs
in a child process with the compiler off, where it starts in seconds and cannot stall a stream.
"""

import json
import os
import sys
from subprocess import PIPE, Popen
from threading import RLock, Timer

import numpy as np

from gafcast.models.runtime.arrays import Floats

LARGEST_SIDE = 512  # cells; a longer window is averaged down, since no screen shows more
IDLE_SECONDS = 900.0  # before the child gives its 200 MB back: several steps without a viewer


class Fields:
    """Starts the child when it is first needed."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._child: Popen[bytes] | None = None
        self._idle: Timer | None = None

    def of(self, window: Floats) -> Floats | None:
        """[side, side], oldest sample first. None for a flat window. OSError if the child dies."""
        if not np.ptp(window) > 0:
            return None
        # Scaled here, because pyts takes a very small range for a flat one.
        scaled = (window - window.min()) / np.ptp(window)
        side = min(len(window), LARGEST_SIDE)
        with self._lock:
            child = self._started()
            assert child.stdin is not None and child.stdout is not None  # noqa: PT018
            child.stdin.write(json.dumps(scaled.tolist()).encode() + b"\n")
            child.stdin.flush()
            cells = child.stdout.read(side * side * 8)
        if len(cells) < side * side * 8:
            raise OSError("pyts ended without drawing the field")
        return np.frombuffer(cells).reshape(side, side)

    def close(self) -> None:
        if child := self._child:
            child.kill()  # without the lock, which a viewer may hold while the child starts
        with self._lock:
            if self._idle:
                self._idle.cancel()
            if self._child:
                self._child.kill()
                self._child.communicate()
                self._child = None

    def _started(self) -> "Popen[bytes]":
        if self._child is None or self._child.poll() is not None:
            self.close()
            environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "OMP_NUM_THREADS": "1"}
            command = sys.executable, "-P", "-m", __name__
            # In a session of its own, so that Ctrl-C reaches the daemon alone.
            self._child = Popen(
                command, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True
            )
        if self._idle:
            self._idle.cancel()
        self._idle = Timer(IDLE_SECONDS, self.close)
        self._idle.daemon = True
        self._idle.start()
        return self._child


def _answer() -> None:
    """The child. It ends when its parent does, at the end of its input."""
    from pyts.image import GramianAngularField

    for line in sys.stdin:
        window = np.array([json.loads(line)])
        transform = GramianAngularField(min(window.size, LARGEST_SIDE), method="summation")
        sys.stdout.buffer.write(transform.transform(window).astype(np.float64).tobytes())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _answer()
