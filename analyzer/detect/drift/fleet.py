"""Drift across the fleet: a change too small to tell in one series, but shared by a KPI's series.

Each trait's departures are averaged over the series, and river's ADWIN watches those means. It is
rebuilt from its stored inputs whenever it is asked, so a snapshot holds only numbers.

Each engine adds up its own series' reviews. The network stage takes those sums, and judges them.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from gafcast.analyzer.detect import lifecycle, tuning
from gafcast.analyzer.detect.drift import REVIEW
from gafcast.analyzer.detect.drift.findings import drift_notice
from gafcast.analyzer.detect.drift.traits import COUNT, PARTS, counted
from gafcast.analyzer.detect.lifecycle import Incident, Transition
from gafcast.analyzer.detect.notices import Notice
from gafcast.models.runtime.arrays import Floats, Records

WEEK_PARTS = 7 * PARTS
KEPT, RECENT = tuning.FLEET_MEMORY_DAYS * PARTS, tuning.FLEET_NEWS_DAYS * PARTS  # inputs

_FIELDS = ("departures", "today", "usual", "symptoms")
_FIELD_ENDS = COUNT * np.arange(1, len(_FIELDS))
_FIXED = 2**20  # sums are whole numbers of 1 / _FIXED, so that their order cannot matter


class _Tally(msgspec.Struct):
    span: int
    series: int
    sums: list[int]  # of _FIELDS, side by side


class Share(msgspec.Struct, frozen=True):
    """All that one engine has added up so far, so a repeat of it changes nothing."""

    kpi: str
    time: int
    tally: _Tally


class _Track(msgspec.Struct):
    """One KPI."""

    tallies: dict[int, _Tally] = {}  # by their time, while reviews may still come
    shares: dict[int, dict[int, _Tally]] = {}  # of those, by partition
    inputs: list[list[float]] = []
    parts: list[int] = []  # the inputs' times, in spans: a part with too few series gives none
    judged: int = 0  # the time of the latest tally that was used
    incident: Incident = msgspec.field(default_factory=Incident)
    opened: int = 0  # when that incident did
    span: int = 0
    restarting: bool = False


class FleetDrift:
    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}

    def add(self, reviews: Records, keys: Sequence[Any]) -> list[Share]:
        """`keys` has each series' station and KPI. Gives the sums that have changed."""
        if not len(reviews):
            return []
        changed = []
        kpis = [keys[series][1] for series in reviews["series"].tolist()]
        columns = np.hstack([reviews[name] for name in _FIELDS])
        columns[:, :COUNT].clip(
            -tuning.FLEET_MOST_COUNTED, tuning.FLEET_MOST_COUNTED, out=columns[:, :COUNT]
        )
        fixed = (columns * _FIXED).astype(np.int64)
        groups = defaultdict(list)
        for at, group in enumerate(zip(kpis, reviews["time"].tolist(), strict=True)):
            groups[group].append(at)
        order, sizes = list(chain(*groups.values())), list(map(len, groups.values()))
        totals = np.add.reduceat(fixed[order], np.cumsum(sizes) - sizes).tolist()
        for ((kpi, time), members), total in zip(groups.items(), totals, strict=True):
            track = self._tracks.setdefault(kpi, _Track())
            if time > track.judged:
                blank = _Tally(int(reviews["span"][members[0]]), 0, [0] * fixed.shape[1])
                tally = track.tallies.setdefault(time, blank)
                tally.series += len(members)
                tally.sums = _added(total, tally.sums)
                changed.append(Share(kpi, time, copy(tally)))
        return changed

    def expire(self, clock: int) -> None:
        """In an engine: forget the sums that have long been judged."""
        for track in self._tracks.values():
            for time in [t for t, tally in track.tallies.items() if t + 2 * tally.span < clock]:
                del track.tallies[time]

    def take(self, partition: int, share: Share) -> None:
        track = self._tracks.setdefault(share.kpi, _Track())
        if share.time > track.judged:
            shares = track.shares.setdefault(share.time, {})
            if partition not in shares or shares[partition].series < share.tally.series:
                shares[partition] = share.tally
            sums = reduce(_added, (tally.sums for tally in shares.values()))
            series = sum(tally.series for tally in shares.values())
            track.tallies[share.time] = _Tally(share.tally.span, series, sums)

    def hand_over(self) -> Any:
        """What an engine learned of the fleet in format 1, when it still judged it. Only once."""
        learned = {kpi: track for kpi, track in self._tracks.items() if track.inputs}
        self._tracks |= {kpi: _Track(track.tallies) for kpi, track in learned.items()}
        return msgspec.to_builtins(learned, str_keys=True)

    def inherit(self, handed: Any) -> list[str]:
        """Go on from that, for the KPIs that have no past here. Names them."""
        learned = msgspec.convert(handed, dict[str, _Track], str_keys=True)
        taken = [kpi for kpi in learned if not self._tracks.get(kpi, _Track()).inputs]
        self._tracks |= {kpi: learned[kpi] for kpi in taken}
        return taken

    def update(self, clock: int) -> list[tuple[str, Notice]]:
        """Judge the parts that the fleet's clock has left behind. Gives notices with their KPIs."""
        return [(kpi, n) for kpi, track in self._tracks.items() for n in _advance(track, clock)]

    def restart(self) -> None:
        """The next update closes the incidents."""
        for track in self._tracks.values():
            track.tallies, track.shares, track.inputs, track.parts = {}, {}, [], []
            track.restarting = lifecycle.is_open(track.incident)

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


def _added(these: list[int], those: list[int]) -> list[int]:
    return list(map(operator.add, these, those))


def _advance(track: _Track, clock: int) -> list[Notice]:
    notices, incident = [], track.incident
    if track.restarting:
        notices.append(_notice(track, lifecycle.end(incident, Transition.RESTARTED), clock, None))
    for time, tally in sorted(track.tallies.items()):
        due = time + tally.span // 2  # time for each series' next sample to end its part
        if due > clock:
            continue
        del track.tallies[time]
        track.shares.pop(time, None)
        if tally.series >= tuning.FLEET_LEAST_SERIES:
            review = np.zeros((), REVIEW)
            means = np.split(np.divide(tally.sums, _FIXED * tally.series), _FIELD_ENDS)
            for name, mean in zip(_FIELDS, means, strict=True):
                review[name] = mean
            track.judged, track.span = time, tally.span
            if (transition := _decide(track, counted(means[0]))) != Transition.NONE:
                notices.append(_notice(track, transition, due, review))
    # Its series may all have gone to learn new baselines, and give no more reviews.
    if lifecycle.is_open(incident) and clock >= (end := _settles(track) + PARTS * track.span):
        notices.append(_notice(track, lifecycle.end(incident, Transition.SETTLED), end, None))
    return notices


def _decide(track: _Track, departures: Floats) -> Transition:
    track.inputs = [*track.inputs[1 - KEPT :], departures.tolist()]
    track.parts = [*track.parts[1 - KEPT :], track.judged // track.span]
    largest = np.abs(departures).max()
    calm = largest < tuning.DRIFT_CALM * tuning.FLEET_LIMIT
    if lifecycle.is_open(track.incident):
        return lifecycle.advance(track.incident, calm, PARTS // 2, track.judged >= _settles(track))
    if calm or len(track.inputs) == 1:
        track.incident.since = track.judged - track.span
    track.incident.since = max(track.incident.since, track.judged - RECENT * track.span)
    if largest < tuning.FLEET_LIMIT:
        return Transition.NONE
    inputs = np.array(track.inputs)
    # Series share their weekends, so what happened a week ago too is no drift.
    ages = track.parts[-1] - np.array(track.parts) + tuning.FLEET_WEEK_SLACK
    earlier_weeks = inputs[
        (ages >= WEEK_PARTS) & (ages % WEEK_PARTS <= 2 * tuning.FLEET_WEEK_SLACK)
    ]
    familiar = np.vstack([np.zeros(COUNT), earlier_weeks])
    beyond = np.maximum(departures - familiar.max(0), familiar.min(0) - departures)
    moved = beyond >= (
        tuning.FLEET_LIMIT
        if len(earlier_weeks) > tuning.FLEET_WEEK_SLACK
        else tuning.FLEET_FIRST_LIMIT
    )
    if not any(_changed(column) for column in inputs.T[moved]):
        return Transition.NONE
    track.opened = track.judged
    return lifecycle.begin(track.incident)


def _changed(inputs: Floats) -> bool:
    """Whether ADWIN finds a recent change."""
    from river.drift import ADWIN  # a second to import, which a steady fleet never pays

    detector = ADWIN(tuning.ADWIN_DELTA, clock=1, max_buckets=16, min_window_length=2)
    found = []
    for value in inputs.tolist():
        detector.update(tuning.ADWIN_GAIN * value)
        found.append(detector.drift_detected)
    return any(found[-RECENT:])


def _settles(track: _Track) -> int:
    return track.opened + tuning.DRIFT_SETTLE_DAYS * PARTS * track.span


def _notice(track: _Track, transition: int, time: int, review: Records | None) -> Notice:
    track.restarting = False
    if transition == Transition.SETTLED:
        track.inputs, track.parts = [], []
    decider, limits = {"series": -1, "time": time}, np.full(COUNT, tuning.FLEET_LIMIT)
    return drift_notice(transition, decider, None, track.incident.since, review, limits)
