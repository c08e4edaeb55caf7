"""Notices a series that stops arriving while its neighbours go on.

The clock is the median of the series' newest times. One station with a wrong clock cannot move it,
and it stands still when the whole feed does, so neither raises an event. When most series
stop, it stands until the rest have gone on for hours. Those that stopped are then silent, and no
longer hold it.
"""

import numpy as np

from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import duration
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine
from gafcast.models.runtime.durations import HOUR, MINUTE, WEEK
from gafcast.models.runtime.stage import Stage

SPARE_STEPS = 3  # allowed on top of twice the longest normal gap, for jitter and a lost sample
GAP_MEMORY = WEEK  # a gap that comes every night is remembered, a stray one fades
YOUTH = 90 * MINUTE  # of deliveries, before which a series' own rhythm is unknown
FIRST_GAP = 30 * MINUTE  # assumed until then: it leaves room for a collector's hourly bursts
WRONG_TIME = 1000  # steps; a delivery this far behind the newest shows that the newest was wrong
LEAD, LEAD_GAPS = 3 * HOUR, 8  # a series must go on for both before a standing clock is doubted
LEAD_PACE = 2  # gaps that count at one roll call, so a backlog sent series by series is no lead

DELIVERY = fields(
    step="i8",  # 0 until its first delivery
    newest="i8",
    waited="i8",  # how far the clock has moved since its last delivery
    lead="i8",  # how long it has gone on since the clock last moved
    fresh="i8",  # the same since the last roll call
    normal_gap="f8",  # the longest lately
    last_silence="f8",
    age="i4",  # up to YOUTH
    heard="?",  # since the clock last moved
    wrong_clock="?",
    silent="?",
)
_CLOCK = fields(
    time="i8",
    countdown="i8",  # deliveries until the next roll call
    slots="i8",  # one past the highest series seen
    last="i8",  # the series of the latest delivery
    burst="i8",  # the time covered by its deliveries in a row
)


class Silence(Stage):
    state = ("deliveries",)

    def __init__(self) -> None:
        self.deliveries: Records = np.zeros(0, DELIVERY)
        self._clock: Records = np.zeros(1, _CLOCK)

    @property
    def clock(self) -> int:
        """Milliseconds since the epoch; 0 before the first delivery."""
        return int(self._clock["time"][0])

    def update(
        self, series: Ints, time: Ints, step: Ints, new: Bools | None = None
    ) -> list[Notice]:
        """Take every delivery in arrival order, those without a value included.

        One that is not a `new` sample counts only if it is for a later slot than any before it.
        """
        series, time, step = (np.ascontiguousarray(c, np.int64) for c in (series, time, step))
        new = np.ones(len(series), np.bool_) if new is None else new
        room = np.empty(len(self.deliveries), np.int64)  # to find medians in
        turns = _listen(self.deliveries, self._clock, series, time, step, new, room)
        return [_notice(*turn) for turn in turns]

    def silent(self, series: Ints) -> Bools:
        silent: Bools = self.deliveries["silent"][series]
        return silent

    def overdue(self, duration_ms: int) -> Ints:
        """The series that have been silent for longer than this."""
        return np.flatnonzero(self.deliveries["silent"] & (self.deliveries["waited"] > duration_ms))

    def scalars(self) -> dict[str, int]:
        return {name: int(self._clock[name][0]) for name in _CLOCK.names or ()}

    def restore_scalars(self, scalars: dict[str, int]) -> None:
        for name, value in scalars.items():
            self._clock[name] = value


def _notice(series: int, silent: bool, time: int, since: int, gap: int) -> Notice:
    if silent:
        finding = (
            f"no sample for {duration(time - since)} while other stations went on; "
            f"one was expected every {duration(gap)}"
        )
        return Notice(series, None, "silent", "open", "warning", time, since, None, None, finding)
    finding = "samples are arriving again"
    return Notice(
        series, None, "silent", "close", "warning", time, since, None, None, finding, "recovered"
    )


Turn = tuple[int, bool, int, int, int]  # the arguments of `_notice`


@allocating
def _listen(
    deliveries: Records,
    clocks: Records,
    series: Ints,
    time: Ints,
    step: Ints,
    new: Bools,
    times: Ints,
) -> list[Turn]:
    clock = clocks[0]
    turns = [(0, False, 0, 0, 0) for _ in range(0)]
    for row in range(len(series)):
        own = deliveries[series[row]]
        if not new[row] and own.step and 2 * (time[row] - own.newest) < own.step:
            continue  # a redelivered or stale sample is no sign of life
        if own.silent:
            # A backlog starts where the series stopped, but the silence ended only now.
            end = max(time[row], own.newest + own.waited)
            turns.append((series[row], False, end, own.newest + own.step, 0))
            # One silence is a fault. A second as long is how this series is delivered.
            own.normal_gap = max(own.normal_gap, min(own.waited, own.last_silence))
            own.last_silence = own.waited
            own.silent, own.waited, own.newest = False, 0, end
        if own.step == 0 or not 0 <= own.newest - time[row] < WRONG_TIME * own.step:
            own.newest = time[row]
            own.fresh += step[row]
        # In a small fleet a burst may move the clock itself, and so never be seen to wait for it.
        clock.burst = clock.burst + step[row] if series[row] == clock.last else 0
        clock.last = series[row]
        if own.age < YOUTH and clock.slots > 2:
            own.normal_gap = max(own.normal_gap, min(clock.burst, 2 * FIRST_GAP))
        own.step, own.heard = step[row], True
        clock.slots = max(clock.slots, series[row] + 1)
        clock.countdown -= 1
        if clock.countdown <= 0:
            _call_roll(deliveries, clock, times, turns)
    return turns


@subroutine
def _call_roll(deliveries: Records, clock: Record, times: Ints, turns: list[Turn]) -> None:
    """Move the clock and judge every series. Twice a round of deliveries, so O(1) for each."""
    alive = 0
    for series in range(clock.slots):
        own = deliveries[series]
        if own.step and not own.silent:
            times[alive] = own.newest
            alive += 1
    median = _median(times, alive)
    moved = max(median - clock.time, 0) if clock.time else 0
    clock.time = median
    clock.countdown = max((alive + 1) // 2, clock.slots // 16, 1)
    if moved == 0:
        _follow_minority(deliveries, clock, times, turns)
        return

    fading = np.exp(-moved / GAP_MEMORY)
    for series in range(clock.slots):
        own = deliveries[series]
        own.lead = own.fresh = 0
        if own.silent:
            own.waited += moved
        elif own.step:
            gap = _gap(own)
            # When a whole feed resumes the clock leaps, with half of the series still to come.
            own.waited += min(moved, gap + own.step)
            if own.heard:
                own.normal_gap = max(own.normal_gap * fading, own.waited)
                own.last_silence *= fading
                own.age = min(own.age + own.waited, YOUTH)
                own.heard, own.waited = False, 0
                own.wrong_clock = abs(own.newest - median) > max(LEAD, LEAD_GAPS * gap)
            elif own.waited >= _patience(own):
                own.silent = True
                turns.append((series, True, own.newest + own.waited, own.newest + own.step, gap))


@subroutine
def _follow_minority(deliveries: Records, clock: Record, times: Ints, turns: list[Turn]) -> None:
    """While the clock stands: once a series has a long lead, judge all by those that go on."""
    going, doubted = 0, False
    for series in range(clock.slots):
        own = deliveries[series]
        if own.fresh and not own.wrong_clock:
            own.lead += min(own.fresh, LEAD_PACE * _gap(own))
            doubted |= own.lead >= max(LEAD, LEAD_GAPS * _gap(own))
            times[going] = own.newest
            going += 1
        own.fresh = 0
    if not doubted:
        return
    now = _median(times, going)
    for series in range(clock.slots):
        own = deliveries[series]
        if not own.step or own.silent or own.wrong_clock:
            continue
        # One that went on too may have a clock that is behind, by less than a wrong one.
        if now - own.newest >= _patience(own) + (LEAD if own.lead > _patience(own) else 0):
            own.silent = True
            turns.append((series, True, now, own.newest + own.step, _gap(own)))


@subroutine
def _gap(own: Record) -> int:
    return int(max(int(own.normal_gap), own.step))


@subroutine
def _patience(own: Record) -> int:
    gap = _gap(own) if own.age == YOUTH else max(_gap(own), FIRST_GAP)
    return int(SPARE_STEPS * own.step + 2 * gap)


@subroutine
def _median(times: Ints, count: int) -> int:
    """Of the first `count`, which it reorders. numpy's copies them, and takes seconds to compile.

    It is the later of two, so that one of a pair can fall silent.
    """
    middle, first, last = count // 2, 0, count - 1
    while first < last:
        pivot, left, right = times[middle], first, last
        while left <= right:
            while times[left] < pivot:
                left += 1
            while times[right] > pivot:
                right -= 1
            if left <= right:
                times[left], times[right] = times[right], times[left]
                left, right = left + 1, right - 1
        first, last = left if right < middle else first, right if middle < left else last
    return int(times[middle])
