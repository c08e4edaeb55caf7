"""Notices a series that stops arriving while its neighbours go on.

The clock is the median of the series' newest times. One station with a wrong clock cannot move it,
and it stands still when the whole feed does, so neither raises an event.
"""

import numpy as np

from gafcast.analyzer.notices import Notice
from gafcast.analyzer.wording import duration
from gafcast.models.arrays import Bools, Ints, Record, Records, fields
from gafcast.models.compiled import compiled
from gafcast.models.stage import Stage

SPARE_STEPS = 3  # allowed on top of twice the longest normal gap, for jitter and a lost sample
GAP_MEMORY = 7 * 86_400_000  # ms; a gap that comes every night is remembered, a stray one fades
YOUTH = 90 * 60_000  # ms of deliveries, before which a series' own rhythm is unknown
FIRST_GAP = 1_800_000  # ms assumed until then: it leaves room for a collector's hourly bursts
WRONG_TIME = 1000  # steps; a delivery this far behind the newest shows that the newest was wrong

_SERIES = fields(
    step="i8",  # 0 until its first delivery
    newest="i8",
    waited="i8",  # how far the clock has moved since its last delivery
    normal_gap="f8",  # the longest lately
    last_silence="f8",
    age="i4",  # up to YOUTH
    heard="?",  # since the last roll call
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
        self.deliveries: Records = np.zeros(0, _SERIES)
        self._clock: Records = np.zeros(1, _CLOCK)

    @property
    def clock(self) -> int:
        """Milliseconds since the epoch; 0 before the first delivery."""
        return int(self._clock["time"][0])

    def update(self, series: Ints, time: Ints, step: Ints) -> list[Notice]:
        """Take every delivery in arrival order, those without a value included."""
        columns = (np.ascontiguousarray(column, np.int64) for column in (series, time, step))
        return [_notice(*turn) for turn in _listen(self.deliveries, self._clock, *columns)]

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


@compiled
def _listen(
    deliveries: Records, clocks: Records, series: Ints, time: Ints, step: Ints
) -> list[Turn]:
    clock = clocks[0]
    turns = [(0, False, 0, 0, 0) for _ in range(0)]
    for row in range(len(series)):
        own = deliveries[series[row]]
        if own.silent:
            # A backlog starts where the series stopped, but the silence ended only now.
            end = max(time[row], own.newest + own.waited)
            turns.append((series[row], False, end, own.newest + own.step, 0))
            # One silence is a fault. A second as long is how this series is delivered.
            own.normal_gap = max(own.normal_gap, min(own.waited, own.last_silence))
            own.last_silence = own.waited
            own.silent, own.waited = False, 0
        if own.step == 0 or not 0 <= own.newest - time[row] < WRONG_TIME * own.step:
            own.newest = time[row]
        # In a small fleet a burst may move the clock itself, and so never be seen to wait for it.
        clock.burst = clock.burst + step[row] if series[row] == clock.last else 0
        clock.last = series[row]
        if own.age < YOUTH and clock.slots > 2:
            own.normal_gap = max(own.normal_gap, min(clock.burst, 2 * FIRST_GAP))
        own.step, own.heard = step[row], True
        clock.slots = max(clock.slots, series[row] + 1)
        clock.countdown -= 1
        if clock.countdown <= 0:
            _call_roll(deliveries[: clock.slots], clock, turns)
    return turns


@compiled
def _call_roll(deliveries: Records, clock: Record, turns: list[Turn]) -> None:
    """Move the clock and judge every series. Twice a round of deliveries, so O(1) for each."""
    newest = np.empty(len(deliveries), np.int64)
    alive = 0
    for own in deliveries:
        if own.step and not own.silent:
            newest[alive] = own.newest
            alive += 1
    middle = alive // 2  # the later of two, so that one of a pair can fall silent
    median = newest[:alive].max() if alive <= 2 else np.partition(newest[:alive], middle)[middle]
    moved = max(median - clock.time, 0) if clock.time else 0
    clock.time = median
    clock.countdown = max(alive - middle, len(deliveries) // 16, 1)
    if moved == 0:
        return

    fading = np.exp(-moved / GAP_MEMORY)
    for series, own in enumerate(deliveries):
        if own.silent:
            own.waited += moved
        elif own.step:
            gap = max(int(own.normal_gap), own.step)
            # When a whole feed resumes the clock leaps, with half of the series still to come.
            own.waited += min(moved, gap + own.step)
            if own.heard:
                own.normal_gap = max(own.normal_gap * fading, own.waited)
                own.last_silence *= fading
                own.age = min(own.age + own.waited, YOUTH)
                own.heard, own.waited = False, 0
                continue
            allowed = gap if own.age == YOUTH else max(gap, FIRST_GAP)
            if own.waited >= SPARE_STEPS * own.step + 2 * allowed:
                own.silent = True
                turns.append((series, True, own.newest + own.waited, own.newest + own.step, gap))
