"""A series' usual level and noise at each time of day. The state is part of its levels record."""

import numpy as np

from gafcast.models.runtime.arrays import Record
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, WEEK

BINS = 28  # of the profile at most: one for each slot of the cycle, where it has no more
BROAD_BINS = 16  # otherwise; finer ones learn more noise than shape
CYCLES = 7  # remembered by the profile: a week of days
CLIP = 4.0  # noises; beyond this a sample teaches no more
UNSEEN = 1.0  # in level, beyond the whole profile: a weekend at the night's level is not astray


@subroutine
def locate(state: Record, row: Record) -> tuple[int, int, bool, float]:
    """The row's bin, counted from the epoch and within the cycle, and the profile there."""
    period, bins = _cycle(row.step)
    position = (np.floor(row.time / row.step) + 0.5) * (row.step * bins / period)
    visit = int(np.floor(position))
    slot = visit % bins
    if bins < 4 or state.cycles[slot] == 0:
        return visit, slot, False, 0.0
    lean = position - visit - 0.5
    beside = (slot + 1 if slot + 1 < bins else 0) if lean > 0 else (slot or bins) - 1
    if state.cycles[beside] == 0:
        beside = slot
    here = state.profile[slot]
    return visit, slot, True, here + abs(lean) * (state.profile[beside] - here)


@subroutine
def learn(state: Record, step: int, visit: int, level: float, error: float) -> None:
    if visit != state.visit[0]:
        if state.visit_samples[1]:
            slot = state.visit[1] % _cycle(step)[1]
            state.cycles[slot] = min(state.cycles[slot] + 1, CYCLES)
            surprise = state.visit_level[1] - state.profile[slot]
            if state.cycles[slot] > 2:
                reach = CLIP * max(state.noise, state.profile_noise[slot])
                surprise = min(max(surprise, -reach), reach)
            weight = 1 / state.cycles[slot]
            state.profile[slot] += weight * surprise
            state.profile_noise[slot] += weight * (state.visit_noise[1] - state.profile_noise[slot])
        state.visit[1], state.visit_samples[1] = state.visit[0], state.visit_samples[0]
        state.visit_level[1], state.visit_noise[1] = state.visit_level[0], state.visit_noise[0]
        state.visit[0], state.visit_samples[0] = visit, 0
    state.visit_samples[0] += 1
    weight = 1 / state.visit_samples[0]
    state.visit_level[0] += weight * (level - state.offset - state.visit_level[0])
    state.visit_noise[0] += weight * (error - state.visit_noise[0])


@subroutine
def astray(state: Record, level: float) -> int:
    """1 if the level is above every time of day, -1 if below, and otherwise 0."""
    above = below = True
    for slot in range(BINS):
        if state.cycles[slot]:
            beyond = level - state.profile[slot] - state.anchor
            above, below = above and beyond > UNSEEN, below and beyond < -UNSEEN
    return int(above) - int(below)


@subroutine
def _cycle(step: int) -> tuple[int, int]:
    """The profile's period and bins. Samples that are six hours or more apart follow the week."""
    period = DAY if 4 * step < DAY else WEEK
    return period, BROAD_BINS if step * BINS < period else max(round(period / step), 1)
