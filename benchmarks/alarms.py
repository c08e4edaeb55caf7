"""The detectors that gafcast's incidents are measured against, and their tuning in hindsight."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from river import drift

from gafcast.models.runtime.arrays import Floats

APART = 10  # samples; a peer's alarms that are closer than this count as one


class Detector(Protocol):
    @property
    def drift_detected(self) -> bool: ...

    def update(self, x: float) -> None: ...


class Band:
    """Fires on a sample more than `width` deviations from the mean of the `window` before it."""

    def __init__(self, width: float, window: int) -> None:
        self.width, self.last = width, deque[float](maxlen=window)
        self.total = self.squares = 0.0
        self.drift_detected = False

    def update(self, x: float) -> None:
        if len(self.last) == self.last.maxlen:
            mean = self.total / len(self.last)
            variance = max(self.squares / len(self.last) - mean**2, 1e-9)
            self.drift_detected = (x - mean) ** 2 > self.width**2 * variance
            self.total -= self.last[0]
            self.squares -= self.last[0] ** 2
        self.last.append(x)
        self.total += x
        self.squares += x * x


class Above:
    def __init__(self, limit: float) -> None:
        self.limit, self.drift_detected = limit, False

    def update(self, x: float) -> None:
        self.drift_detected = x > self.limit


def page_hinkley(threshold: float, delta: float, alpha: float) -> Detector:
    return drift.PageHinkley(min_instances=10, delta=delta, threshold=threshold, alpha=alpha)


class Adwin:
    """Tests at every sample. Its bound is not scale-free, so the input's scale is what is tuned."""

    def __init__(self, unit: float, delta: float) -> None:
        self.unit, self.drift_detected = unit, False
        self.adwin = drift.ADWIN(delta, clock=1, min_window_length=2)

    def update(self, x: float) -> None:
        self.adwin.update(x / self.unit)
        self.drift_detected = self.adwin.drift_detected


Make = Callable[[float], Detector]  # from a limit: the higher, the fewer alarms


class Peer(NamedTuple):
    signal: str  # "level" or "shift"
    variants: Sequence[Make]
    limits: tuple[float, float]  # to search between


PEERS = {
    "Page-Hinkley (river)": Peer(
        "level",
        [
            partial(page_hinkley, delta=delta, alpha=alpha)
            for delta in (0.005, 0.3, 0.6)
            for alpha in (0.9999, 0.8)
        ],
        (0.1, 1000),
    ),
    "ADWIN (river)": Peer("level", [partial(Adwin, delta=d) for d in (0.002, 1e-9)], (0.01, 1000)),
    "Rolling z-score band": Peer(
        "level", [partial(Band, window=w) for w in (30, 100, 300)], (2, 300)
    ),
    "Correlation jump alone": Peer("shift", [Above], (0.05, 2)),
}


def compressed(values: Floats, like: Floats) -> Floats:
    """Logarithms that admit zero. A change of level is a ratio."""
    return np.arcsinh(values / (0.02 * np.median(np.abs(like[like != 0]))))


def fired(detector: Detector, signal: Floats) -> list[int]:
    found = []
    for at, x in enumerate(signal.tolist()):
        detector.update(x)
        if detector.drift_detected:
            found.append(at)
    return found


def alarms(detector: Detector, signal: Floats) -> list[int]:
    found = np.array(fired(detector, signal), int)
    return found[np.diff(found, prepend=-APART) >= APART].tolist()


def lowest_limit(peer: Peer, too_many: Callable[[float], bool]) -> float:
    """Down from the top and then by halving, since at the lowest limits alarms merge into few."""
    least, high = peer.limits
    while high > least and not too_many(high / 2):
        high /= 2
    low = high / 2
    for _ in range(6):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if too_many(middle) else (low, middle)
    return float(high)
