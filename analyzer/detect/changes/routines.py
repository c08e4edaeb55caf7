"""A change that comes at the same time each day, such as a carrier shut down at night, is routine.

The state is part of a series' episode record.
"""

from gafcast.analyzer.detect.changes.zeros import LEEWAY
from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY

EARLIER = 12  # changes remembered: a routine has two a day
ROUTINE_DAYS = 4  # looked back on, so that a Monday finds two working days
ROUTINE_GROWTH = 1.5  # a change more than this many times the earlier ones is another matter


@subroutine
def recurs(state: Record, size: float) -> bool:
    """Whether earlier days had a change like this one."""
    days = 0  # a bit for each
    for at in range(EARLIER):
        day, into = divmod(state.incident.since - state.earlier_times[at] + LEEWAY, DAY)
        if 1 <= day <= ROUTINE_DAYS and into <= 2 * LEEWAY:
            days |= (state.earlier_sizes[at] / size * ROUTINE_GROWTH >= 1) << day
    several = days & (days - 1) != 0
    return bool(several or (days != 0 and state.exposure < 2 * DAY))


@subroutine
def remember(state: Record, size: float) -> None:
    for at in range(EARLIER - 1, 0, -1):
        state.earlier_times[at] = state.earlier_times[at - 1]
        state.earlier_sizes[at] = state.earlier_sizes[at - 1]
    state.earlier_times[0], state.earlier_sizes[0] = state.incident.since, size
