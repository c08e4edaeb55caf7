"""Plays a trace at a multiple of real time."""

from collections.abc import Iterable, Iterator
from time import monotonic, sleep

import numpy as np

from gafcast.daemon.engine.samples import Samples

LEAST_NAP = 0.02  # seconds; samples due within it go out together


def paced(batches: Iterable[Samples], speed: float | None) -> Iterator[Samples]:
    """The same time-ordered samples, each when it falls due. With no speed, at once."""
    if speed is None:
        yield from batches
        return
    began, first = monotonic(), None
    for batch in batches:
        first = int(batch.time[0]) if first is None else first
        due, start = began + (batch.time - first) / 1000 / speed, 0
        while start < len(due):
            sleep(max(due[start] - monotonic(), 0))
            stop = max(int(np.searchsorted(due, monotonic() + LEAST_NAP, "right")), start + 1)
            yield batch.take(slice(start, stop))
            start = stop
