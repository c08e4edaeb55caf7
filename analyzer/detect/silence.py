"""Notices a series that stops arriving while its neighbours go on.

The clock is the median of the established series' newest times, and counts only once half of them
have been heard. So one station's wrong clock or backlog cannot move it, nor can newcomers, and it
stands still when the whole feed does. When most series stop, it stands too, and they are judged by
the stations that go on in turn. One station that goes on alone may be sending a backlog, so it must
do so for hours. Those that stopped are then silent, and no longer hold the clock.
"""

from collections.abc import Sequence
from typing import TypeAlias
from zlib import crc32

import numpy as np

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.lifecycle import INCIDENT, OUTCOMES, Phase, Transition
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import duration
from gafcast.models.runtime.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, compiled, seldom, subroutine
from gafcast.models.runtime.durations import HOUR, MINUTE, WEEK
from gafcast.models.runtime.stage import Stage

NO_SIGN = np.iinfo(
    np.int64
).min  # in place of a time: a stale or repeated sample is no sign of life
_NEVER = np.iinfo(np.int64).max

SPARE_STEPS = 3  # allowed on top of twice the longest normal gap, for jitter and a lost sample
CHECK_JITTER = 3  # steps of a gap may be only where the checks fell, which differs by partition
GAP_MEMORY = WEEK  # a gap that comes every night is remembered, a stray one fades
LEARNING_TIME = 90 * MINUTE  # of deliveries, before which a series' own rhythm is unknown
FIRST_GAP = 30 * MINUTE  # assumed until then: it leaves room for a collector's hourly bursts
ESTABLISHED = 3  # moves of the clock that a series was heard in; a backlog is heard in one or two
LEAD, LEAD_GAPS = 3 * HOUR, 8  # a series must go on for both before a standing clock is doubted
LEAD_PACE = 2  # gaps that count at one check, so a backlog sent series by series is no lead
TURNS = 3  # that stations must take while the clock stands, to show that time is passing
MOST_CHECKED = 1024  # series looked at for each delivery, however many are silent or one-off names

DELIVERY = fields(
    step="i8",  # 0 until its first delivery
    newest="i8",
    latest="i8",  # of its last delivery: behind `newest` while it makes up for a silence
    waited="i8",  # how far the clock has moved since then
    opened="i8",
    incident=INCIDENT,
    lead="f4",  # how long it has gone on since the clock last moved
    fresh="f4",  # the same since the last check
    normal_gap="f4",  # the longest lately
    last_silence="f4",
    age="i4",  # up to LEARNING_TIME
    station="u4",  # a hash of its name
    turn="u2",  # the clock's, when it last delivered
    turns="u1",  # that it has delivered in since the clock last moved, up to TURNS
    rounds="u1",  # up to ESTABLISHED
    repeated="?",  # a name that is seen only once is no station
    heard="?",  # since the clock last moved
    wrong_clock="?",
)
_CLOCK = fields(
    time="i8",
    countdown="i8",  # deliveries until the next check
    slots="i8",  # one past the highest series seen
    last="i8",  # the series of the latest delivery
    burst="i8",  # the time covered by its deliveries in a row
    turn="i8",  # ends when a series delivers again, after another station
    due="i8",  # while the clock stands, no series falls silent before this time
)

_Found: TypeAlias = tuple[int, int, int, int, int]  # the arguments of `silence_notice`


class Silence(Stage):
    state = ("deliveries",)

    def __init__(self) -> None:
        self.deliveries: Records = np.zeros(0, DELIVERY)
        self._clock: Records = np.zeros(1, _CLOCK)

    @property
    def clock(self) -> int:
        """Milliseconds since the epoch; 0 before the first delivery."""
        return int(self._clock["time"][0])

    def update(self, series: Ints, time: Ints, steps: Ints) -> list[Notice]:
        """Every delivery in arrival order, with the time that it reached. `steps` are by series."""
        if not len(series):  # `steps` may then have another layout, for which numba compiles again
            return []
        series, time = (np.ascontiguousarray(column, np.int64) for column in (series, time))
        room = np.empty(len(self.deliveries), np.int64)  # to find medians in
        return [
            silence_notice(*one)
            for one in _listen(self.deliveries, self._clock, series, time, steps, room)
        ]

    def configure(self, series: Ints, stations: Sequence[str]) -> None:
        self.deliveries["station"][series] = [crc32(station.encode()) for station in stations]

    def patience(self, series: Ints) -> Ints:
        """How long each may go without a sample; 0 for a name that has been seen only once."""
        patience = np.empty(len(series), np.int64)
        _patiences(self.deliveries, np.ascontiguousarray(series, np.int32), patience)
        return patience

    def silent(self, series: Ints | slice = slice(None)) -> Bools:
        silent: Bools = self.deliveries["incident"]["phase"][series] != Phase.CLOSED
        return silent

    def overdue(self, duration_ms: int) -> Ints:
        """The silent series, and the names seen only once, that have waited longer than this."""
        gone = self.silent() | ~self.deliveries["repeated"]
        return np.flatnonzero(gone & (self.deliveries["waited"] > duration_ms))

    def scalars(self) -> dict[str, int]:
        return {name: int(self._clock[name][0]) for name in _CLOCK.names or ()}

    def restore_scalars(self, scalars: dict[str, int]) -> None:
        for name, value in scalars.items():
            self._clock[name] = value


def silence_notice(series: int, transition: int, time: int, since: int, gap: int) -> Notice:
    state, reason = OUTCOMES[transition]
    finding = "samples are arriving again"
    if state == "open":
        finding = (
            f"no sample for {duration(time - since)} while other stations went on; "
            f"one was expected every {duration(gap)}"
        )
    return Notice(
        series, None, "silent", state, "warning", time, since, None, None, finding, reason
    )


@allocating
def _listen(
    deliveries: Records, clocks: Records, series: Ints, time: Ints, steps: Ints, times: Ints
) -> list[_Found]:
    clock = clocks[0]
    found = [(0, 0, 0, 0, 0) for _ in range(0)]
    for row in range(len(series)):
        if time[row] == NO_SIGN:
            continue
        state, step = deliveries[series[row]], steps[series[row]]
        if lifecycle.is_open(state.incident):
            # A backlog starts where the series stopped, but the silence ended only now.
            end = max(time[row], state.newest + state.waited, state.opened)
            ended = lifecycle.end(state.incident, Transition.RECOVERED)
            found.append((series[row], ended.value, end, state.incident.since, 0))
            # One silence is a fault. A second as long is how this series is delivered.
            state.normal_gap = max(state.normal_gap, min(state.waited, state.last_silence))
            state.last_silence, state.waited, state.newest = state.waited, 0, end
        if state.turn == clock.turn and state.station != deliveries[clock.last].station:
            clock.turn = (clock.turn + 1) % 2**16
            if state.turns == TURNS and state.newest >= clock.due:
                _follow_turns(deliveries, clock, state, found)
        if state.turn != clock.turn:
            state.turn, state.turns = clock.turn, min(state.turns + 1, TURNS)
        if state.step == 0 or not state.latest <= time[row] <= state.newest:
            state.newest = time[row]
            state.fresh += step
        # In a small fleet a burst may move the clock itself, and so never be seen to wait for it.
        clock.burst = clock.burst + step if series[row] == clock.last else 0
        clock.last = series[row]
        if state.age < LEARNING_TIME and clock.slots > 2:
            state.normal_gap = max(state.normal_gap, min(clock.burst, 2 * FIRST_GAP))
        state.repeated |= state.step != 0
        state.step, state.latest, state.heard = step, time[row], True
        clock.slots = max(clock.slots, series[row] + 1)
        clock.countdown -= 1
        if clock.countdown <= 0:
            _check(deliveries, clock, times, found)
    return found


@seldom
def _check(deliveries: Records, clock: Record, times: Ints, found: list[_Found]) -> None:
    """Move the clock and judge every series. Twice a round of deliveries, so O(1) for each."""
    voters = heard = alive = best = 0
    for series in range(clock.slots):
        state = deliveries[series]
        if state.step and not lifecycle.is_open(state.incident):
            standing = int(state.repeated) + int(state.rounds == ESTABLISHED)
            alive += int(state.repeated)
            if standing > best:
                voters, heard, best = 0, 0, standing
            if standing == best:
                times[voters] = state.newest
                voters, heard = voters + 1, heard + int(state.heard)
    median = _median(times, voters)
    moved = median - clock.time if clock.time else 0
    clock.countdown = max((max(voters, alive) + 1) // 2, clock.slots // MOST_CHECKED, 1)
    if moved <= 0 or 2 * heard < voters:
        clock.time = median if moved <= 0 else clock.time
        _follow_minority(deliveries, clock, times, found)
        return

    clock.due = 0
    clock.time, fading = median, np.exp(-moved / GAP_MEMORY)
    for series in range(clock.slots):
        state = deliveries[series]
        state.lead = state.fresh = state.turns = 0
        if lifecycle.is_open(state.incident):
            state.waited += moved
        elif state.step:
            gap = _gap(state)
            # When a whole feed resumes the clock leaps, with half of the series still to come.
            state.waited += min(moved, gap + state.step)
            if state.heard:
                waited = state.waited if state.waited > CHECK_JITTER * state.step else state.step
                state.normal_gap = max(state.normal_gap * fading, waited)
                state.last_silence *= fading
                state.age = min(state.age + state.waited, LEARNING_TIME)
                state.rounds = min(state.rounds + 1, ESTABLISHED)
                state.heard, state.waited = False, 0
                state.wrong_clock = abs(state.newest - median) > max(LEAD, LEAD_GAPS * gap)
            elif state.repeated and state.waited >= _patience(state):
                _open(state, series, state.newest + _whole_steps(state), found)


@seldom
def _follow_turns(deliveries: Records, clock: Record, leader: Record, found: list[_Found]) -> None:
    """While the clock stands: judge all by a series that has gone on for longer than it waits."""
    now = leader.newest
    if leader.rounds < ESTABLISHED or leader.wrong_clock or now - clock.time < _patience(leader):
        return
    clock.due = _NEVER
    for series in range(clock.slots):
        state = deliveries[series]
        if state.repeated and state.turns < TURNS - 1 and not lifecycle.is_open(state.incident):
            # As if the clock had moved, so that the incident does not depend on how many stopped.
            waited = _whole_steps(state)
            due = max(state.newest, clock.time - state.waited) + waited
            if due <= now:
                state.waited, clock.countdown = waited - (now - clock.time), 0
                _open(state, series, state.newest + waited, found)
            else:
                clock.due = min(clock.due, due)


@subroutine
def _follow_minority(deliveries: Records, clock: Record, times: Ints, found: list[_Found]) -> None:
    """While the clock stands: once a series has a long lead, judge all by those that go on."""
    going, doubted = 0, False
    for series in range(clock.slots):
        state = deliveries[series]
        if state.fresh and state.repeated and not state.wrong_clock:
            state.lead += min(state.fresh, LEAD_PACE * _gap(state))
            doubted |= state.lead >= max(LEAD, LEAD_GAPS * _gap(state))
            times[going] = state.newest
            going += 1
    now = _median(times, going) if doubted else 0
    for series in range(clock.slots):
        state = deliveries[series]
        judged = doubted and state.repeated and not (state.fresh or state.wrong_clock)
        state.fresh = 0
        if judged and not lifecycle.is_open(state.incident):
            # One that went on too may have a clock that is behind, by less than a wrong one.
            patience = _patience(state)
            if now - state.newest >= patience + (LEAD if state.lead > patience else 0):
                _open(state, series, state.newest + _whole_steps(state), found)


@seldom
def _open(state: Record, series: int, time: int, found: list[_Found]) -> None:
    state.opened, state.incident.since = time, state.newest + state.step
    opened = lifecycle.begin(state.incident)
    found.append((series, opened.value, time, state.incident.since, _gap(state)))


@subroutine
def _gap(state: Record) -> int:
    return int(max(int(state.normal_gap), state.step))


@subroutine
def _patience(state: Record) -> int:
    gap = _gap(state) if state.age == LEARNING_TIME else max(_gap(state), FIRST_GAP)
    return int(SPARE_STEPS * state.step + 2 * gap)


@subroutine
def _whole_steps(state: Record) -> int:
    """Its patience, as a moving clock would measure it. An incident's id depends on that."""
    return int(-(-_patience(state) // state.step) * state.step)


@compiled
def _patiences(deliveries: Records, series: Ints, patience: Ints) -> None:
    for at in range(len(series)):
        state = deliveries[series[at]]
        patience[at] = _patience(state) if state.repeated else 0


@seldom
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
