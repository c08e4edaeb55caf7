"""Whether a series keeps its step, and the phase of its slots."""

from gafcast.daemon.engine.grid.state import slots_between
from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import compiled, subroutine

JITTER = 0.25  # of a step: how far two intervals may differ and still be the same cadence
OFF_STEP_NEW = 4  # equal intervals that refute a series never seen on step; gaps rarely repeat so
OFF_STEP_ESTABLISHED = 20  # the same for one that was: it takes a lasting change of cadence
OFF_PHASE = 0.4  # of a step from their slots: samples so near the edge fall on either side of it
OFF_PHASE_SAMPLES = 4  # in a row, one step apart, which show that the grid's phase is wrong


@subroutine
def note_arrival(state: Record, time: int) -> None:
    interval = time - state.arrival
    if interval != 0:  # a repeat says nothing about the cadence
        if is_one_step(state, interval):
            state.on_step, state.off_step = True, 0
        elif interval > 0:
            same = abs(interval - state.interval) <= JITTER * min(interval, state.step)
            state.off_step = min(state.off_step + 1, OFF_STEP_ESTABLISHED) if same else 1
        state.arrival, state.interval = time, interval


@subroutine
def is_one_step(state: Record, interval: int) -> bool:
    """Either way, since a burst may come newest first."""
    return bool(abs(abs(interval) - state.step) <= JITTER * state.step)


@compiled
def has_wrong_step(state: Record) -> bool:
    return bool(state.off_step >= (OFF_STEP_ESTABLISHED if state.on_step else OFF_STEP_NEW))


@subroutine
def slots_ahead(state: Record, time: int, window: int) -> int:
    """From the newest slot to the one nearest `time`. More than `window` restarts the window."""
    if state.filled == 0:
        return window + 1
    if time - state.newest == state.step:  # the usual case needs no division
        state.off_phase = 0
        return 1
    ahead = slots_between(state.newest, time, state.step)
    offset, steady = time - state.newest - ahead * state.step, state.interval - state.step
    off = abs(offset) > OFF_PHASE * state.step and abs(steady) < (0.5 - OFF_PHASE) * state.step
    state.off_phase = min(state.off_phase + 1, 255) if off and time > state.newest else 0
    return ahead


@subroutine
def has_wrong_phase(state: Record, ahead: int) -> bool:
    """The first sample was off the series' rhythm. Kept, its phase would cost samples for ever."""
    return bool(state.off_phase >= OFF_PHASE_SAMPLES and ahead <= 2)


@subroutine
def slot_time(state: Record, time: int, ahead: int, window: int) -> int:
    """A window that starts again takes its phase from the sample, unless the old one still fits."""
    slot: int = state.newest + ahead * state.step
    fits = state.filled > 0 and (ahead <= window or abs(time - slot) <= JITTER * state.step)
    return slot if fits else time
