"""A change that comes at the same local time each day or each week is routine.

The seasonal profile learns such a step too, but only to a quarter of an hour, and after some days.
"""

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, MINUTE

KEPT = 12  # times of day: a routine has two
_HISTORY = 15  # days, for the same weekday twice
_LAST_DAYS = (2 << tuning.ROUTINE_DAYS) - 2
_LAST_WEEKS = 1 << 7 | 1 << 14

ROUTINES = fields(
    minutes=("i4", KEPT),  # since the epoch, of the latest change at each time of day
    sizes=("f4", KEPT),  # negative for a drop
    days=("u2", KEPT),  # bit n: there was one n days before that
    learned=("u1", KEPT),  # the profile has that step too
)


@subroutine
def _earlier_days(routines: Record, at: int, time: int, size: float) -> int:
    """Bit n: this entry had a change like this one n days ago."""
    days, into = divmod(time - int(routines.minutes[at]) * MINUTE + tuning.LEEWAY, DAY)
    alike = routines.sizes[at] / size * tuning.ROUTINE_GROWTH >= 1
    return (
        int(np.int64(routines.days[at]) << days)
        if alike and 0 <= days < _HISTORY and into <= 2 * tuning.LEEWAY
        else 0
    )


@subroutine
def excuse(routines: Record, time: int, size: float, young: bool) -> int:
    """For how long this change passes for a routine; 0 if it is none.

    Twice is a routine, or once if the series is too `young` for more. One that the profile has
    learned can only be early or late.
    """
    days, learned = 0, False
    for at in range(KEPT):
        earlier = _earlier_days(routines, at, time, size)
        days, learned = days | earlier, learned or (earlier > 1 and routines.learned[at] > 0)
    lately = days & _LAST_DAYS
    if lately & (lately - 1) or (lately and young) or days & _LAST_WEEKS == _LAST_WEEKS:
        return tuning.LEEWAY + tuning.STEADY if learned else tuning.SETTLE
    return 0


@subroutine
def remember(routines: Record, time: int, size: float, learned: bool) -> None:
    """In place of a like change at that time of day, or else of the oldest."""
    chosen, days = 0, 0
    for at in range(KEPT):
        if not days:
            days = _earlier_days(routines, at, time, size)
            if days or routines.minutes[at] < routines.minutes[chosen]:
                chosen = at
    routines.minutes[chosen], routines.sizes[chosen] = time // MINUTE % 2**31, size
    routines.days[chosen], routines.learned[chosen] = (days | 1) % 2**_HISTORY, learned
