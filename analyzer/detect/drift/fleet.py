"""Drift across the fleet: a change too small to tell in one series, but shared by a KPI's series.

Each trait's departures are averaged over the series, and river's ADWIN watches those means. It is
rebuilt from its stored inputs whenever it is asked, so a snapshot holds only numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from gafcast.analyzer.detect.drift import BACK, REVIEW, SETTLE_DAYS
from gafcast.analyzer.detect.drift.telling import (
    OPENED,
    RECOVERED,
    RESTARTED,
    SETTLED,
    DriftNotice,
    tell,
)
from gafcast.analyzer.detect.drift.traits import COUNT, PARTS, counted
from gafcast.models.runtime.arrays import Floats, Records

LEAST_SERIES = 20  # of a KPI; the mean of fewer is little steadier than one series
MOST_COUNTED = 5.0  # spreads, so that a few drifting series are not the fleet
MATERIAL = 1.2  # spreads of the mean departure; twenty unrelated series stay under it
FIRST_MATERIAL = 3.0  # until an earlier week has shown what the fleet's shared weekend does
WEEK_PARTS, NEAR = 7 * PARTS, 3  # parts between the same times of two weeks, give or take
KEPT = 28 * PARTS  # inputs: four weeks
RECENT = 2 * PARTS  # inputs, within which a change is news
GAIN = 4.0  # ADWIN's bound has a term in its input's units; at this scale its variance term decides
CONFIDENCE = 0.1  # ADWIN's delta; its bound is loose, and MATERIAL keeps the alarms rare

_FIELDS = ("departures", "today", "usual")
_FIXED = 2**20  # sums are whole numbers of 1 / _FIXED, so that their order cannot matter


class _Tally(msgspec.Struct):
    span: int
    series: int
    sums: list[int]  # of _FIELDS, side by side


class _Track(msgspec.Struct):
    """One KPI."""

    tallies: dict[int, _Tally] = {}  # by their time, while reviews may still come
    inputs: list[list[float]] = []
    parts: list[int] = []  # the inputs' times, in spans: a part with too few series gives none
    judged: int = 0  # the time of the latest tally that was used
    since: int = 0
    opened: int | None = None
    span: int = 0
    calm: int = 0
    restarting: bool = False


class FleetDrift:
    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}

    def add(self, reviews: Records, keys: Sequence[Any]) -> None:
        """`keys` has each series' station and KPI."""
        kpis = [keys[series][1] for series in reviews["series"].tolist()]
        columns = np.hstack([reviews[name] for name in _FIELDS])
        columns[:, :COUNT].clip(-MOST_COUNTED, MOST_COUNTED, out=columns[:, :COUNT])
        fixed = (columns * _FIXED).astype(np.int64)
        groups = defaultdict(list)
        for at, group in enumerate(zip(kpis, reviews["time"].tolist(), strict=True)):
            groups[group].append(at)
        for (kpi, time), members in groups.items():
            track = self._tracks.setdefault(kpi, _Track())
            if time > track.judged:
                blank = _Tally(int(reviews["span"][members[0]]), 0, [0] * fixed.shape[1])
                tally = track.tallies.setdefault(time, blank)
                tally.series += len(members)
                tally.sums = (fixed[members].sum(0) + tally.sums).tolist()

    def update(self, clock: int) -> list[tuple[str, DriftNotice]]:
        """Judge the parts that the fleet's clock has left behind. Gives notices with their KPIs."""
        return [(kpi, n) for kpi, track in self._tracks.items() for n in _advance(track, clock)]

    def restart(self) -> None:
        """The next update closes the incidents."""
        for track in self._tracks.values():
            track.tallies, track.inputs, track.parts = {}, [], []
            track.restarting = track.opened is not None

    def keep(self, kpis: Iterable[str]) -> list[str]:
        """Forget all other KPIs, and name them."""
        gone = sorted(self._tracks.keys() - set(kpis))
        for kpi in gone:
            del self._tracks[kpi]
        return gone

    def dump(self) -> Any:
        return msgspec.to_builtins(self._tracks, str_keys=True)

    def restore(self, dumped: Any) -> None:
        self._tracks = msgspec.convert(dumped, dict[str, _Track], str_keys=True)


def _advance(track: _Track, clock: int) -> list[DriftNotice]:
    notices = [_tell(track, RESTARTED, clock, None)] if track.restarting else []
    for time, tally in sorted(track.tallies.items()):
        due = time + tally.span // 2  # time for each series' next sample to end its part
        if due > clock:
            continue
        del track.tallies[time]
        if tally.series >= LEAST_SERIES:
            review = np.zeros((), REVIEW)
            means = np.reshape(tally.sums, (len(_FIELDS), COUNT)) / (_FIXED * tally.series)
            review["departures"], review["today"], review["usual"] = means
            track.judged, track.span = time, tally.span
            if (move := _decide(track, counted(means[0]))) is not None:
                notices.append(_tell(track, move, due, review))
    # Its series may all have gone to learn new baselines, and give no more reviews.
    if track.opened is not None and clock >= (end := _settles(track) + PARTS * track.span):
        notices.append(_tell(track, SETTLED, end, None))
    return notices


def _decide(track: _Track, departures: Floats) -> int | None:
    track.inputs = [*track.inputs[1 - KEPT :], departures.tolist()]
    track.parts = [*track.parts[1 - KEPT :], track.judged // track.span]
    largest = np.abs(departures).max()
    calm = largest < BACK * MATERIAL
    if track.opened is not None:
        track.calm = track.calm + 1 if calm else 0
        if track.calm >= PARTS // 2:
            return RECOVERED
        return SETTLED if track.judged >= _settles(track) else None
    if calm or len(track.inputs) == 1:
        track.since = track.judged - track.span
    track.since = max(track.since, track.judged - RECENT * track.span)
    if largest < MATERIAL:
        return None
    inputs = np.array(track.inputs)
    # Series share their weekends, so what happened a week ago too is no drift.
    ages = track.parts[-1] - np.array(track.parts) + NEAR
    earlier_weeks = inputs[(ages >= WEEK_PARTS) & (ages % WEEK_PARTS <= 2 * NEAR)]
    familiar = np.vstack([np.zeros(COUNT), earlier_weeks])
    beyond = np.maximum(departures - familiar.max(0), familiar.min(0) - departures)
    moved = beyond >= (MATERIAL if len(earlier_weeks) > NEAR else FIRST_MATERIAL)
    return OPENED if any(_changed(column) for column in inputs.T[moved]) else None


def _changed(inputs: Floats) -> bool:
    """Whether ADWIN finds a recent change."""
    from river.drift import ADWIN  # a second to import, which a steady fleet never pays

    detector = ADWIN(CONFIDENCE, clock=1, max_buckets=16, min_window_length=2)
    found = []
    for value in inputs.tolist():
        detector.update(GAIN * value)
        found.append(detector.drift_detected)
    return any(found[-RECENT:])


def _settles(track: _Track) -> int:
    return (track.opened or 0) + SETTLE_DAYS * PARTS * track.span


def _tell(track: _Track, move: int, time: int, review: Records | None) -> DriftNotice:
    track.opened, track.calm, track.restarting = track.judged if move == OPENED else None, 0, False
    if move == SETTLED:
        track.inputs, track.parts = [], []
    decider, limits = {"series": -1, "time": time}, np.full(COUNT, MATERIAL)
    return tell(move, decider, None, track.since, review, limits)
