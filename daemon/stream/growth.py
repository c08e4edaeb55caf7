"""After a topic gains partitions, tells the series that moved away from those that failed."""

import numpy as np

from gafcast.analyzer.detect.silence import SPARE_STEPS
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.stream.progress import Growth
from gafcast.models.runtime.arrays import Ints
from gafcast.models.runtime.durations import MINUTE

SETTLING = 15 * MINUTE  # producers learn of new partitions within five minutes, by default
WATCH_ROUNDS = 10  # samples a series: in so many, each one that is still here has been heard


def begin(engine: Engine) -> Growth:
    return Growth(int(_newest(engine).max(initial=0)) + SETTLING, engine.view.clock)


def vanished(engine: Engine, growth: Growth, times: Ints, events: list[Event]) -> Ints:
    """The series to close as moved after a step. Their silences are taken out of its `events`."""
    deliveries, horizon, gone = engine.view.deliveries, growth.horizon, []
    latest = {(event.station, event.kpi): event for event in events if event.kind == "silent"}
    for key, event in latest.items():
        series = engine.view.numbers[key]
        if event.state == "open" and deliveries["newest"][series] <= horizon:
            events.remove(event)
            gone.append(series)

    # When most series leave, the partition's clock stops with them, and none ever falls silent.
    growth.watched += len(times)
    if len(times) and growth.watched >= WATCH_ROUNDS * len(engine.view):
        front, step, newest = int(np.median(times)), deliveries["step"], deliveries["newest"]
        allowed = SPARE_STEPS * step + 2 * np.maximum(deliveries["normal_gap"], step)
        behind = (newest <= min(growth.mark, horizon)) & (newest + allowed <= front)
        gone += np.flatnonzero(behind & (step > 0) & ~engine.view.silent).tolist()
        growth.mark, growth.watched = front, 0
    return np.array(gone, np.int64)


def found_elsewhere(engine: Engine, other: Engine) -> Ints:
    """Its series that have gone on in another partition."""
    here, there = engine.view.numbers, other.view.numbers
    shared = [(here[key], there[key]) for key in sorted(here.keys() & there.keys())]
    ours, theirs = np.array(shared, np.int64).reshape(-1, 2).T
    later = other.view.deliveries["newest"][theirs] > engine.view.deliveries["newest"][ours]
    moved: Ints = ours[later]
    return moved


def is_over(engine: Engine, growth: Growth) -> bool:
    """Whether every series has either stayed or been closed."""
    return bool((_newest(engine) > growth.horizon).all())


def _newest(engine: Engine) -> Ints:
    """The latest time of each series that is not silent."""
    deliveries = engine.view.deliveries
    newest: Ints = deliveries["newest"][(deliveries["step"] > 0) & ~engine.view.silent]
    return newest
