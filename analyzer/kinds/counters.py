"""Turns a cumulative counter's window into its increases for each step."""

from gafcast.models.runtime.arrays import Floats, Ints
from gafcast.models.runtime.compiled import subroutine

WRAPS = (2.0**32, 2.0**64)
PLAUSIBLE = 8.0  # times the increase before, up to which a fall is taken for a wrap


@subroutine
def increases(readings: Floats, measured: Ints, out: Floats) -> bool:
    """A gap shares its increase evenly. False if there are not yet two readings."""
    last, known, increase, before_fall = -1, False, 0.0, -1.0
    for place in range(len(readings)):
        if not measured[place]:
            continue
        if last >= 0:
            reading, previous, slots = readings[place], readings[last], place - last
            if reading < previous:
                increase = _across_fall(previous, reading, slots, increase if known else -1.0)
            elif 0 <= before_fall <= reading:  # that was one wrong reading, and no reset
                increase = (reading - before_fall) / (slots + 1)
            else:
                increase = (reading - previous) / slots
            before_fall = previous if reading < previous / 2 else -1.0
            for slot in range(last + 1 if known else 0, place + 1):
                out[slot] = increase
            known = True
        last = place
    return known


@subroutine
def _across_fall(previous: float, reading: float, slots: int, before: float) -> float:
    """After a reset, what was counted up to it is lost. The increase before is the best guess."""
    for wrap in WRAPS:
        wrapped = (reading + (wrap - previous)) / slots
        if previous < wrap and wrapped <= (PLAUSIBLE * before if before > 0 else wrap / 4):
            return wrapped
    return before if before >= 0 else max(reading, 0.0) / slots
