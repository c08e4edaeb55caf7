"""Outages, drops and surges: sudden changes of a series' level, told as incidents.

Three passes over a block, none of which feeds an earlier one: `zeros` says what each zero means,
`levels` scores each sample, and `episodes` opens and closes incidents on limits that it calibrates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect.changes import episodes, levels, zeros
from gafcast.analyzer.detect.changes.episodes import OUTAGE, NoticeFields
from gafcast.analyzer.detect.lifecycle import OUTCOMES, Transition
from gafcast.analyzer.detect.notices import Kind, Notice
from gafcast.analyzer.wording import figure
from gafcast.models.runtime.arrays import Bools, Ints, Records, fields
from gafcast.models.runtime.stage import Stage

__all__ = ["NORM", "OUTAGE", "Changes", "SuddenChanges"]

_KINDS: dict[int, Kind] = {
    episodes.ZERO: "outage",
    episodes.DROP: "drop",
    episodes.SURGE: "surge",
}

# How a sample stands against what a healthy series would show.
NORM = fields(
    usual="f8",  # in the input's units; it does not follow an incident
    residual="f4",  # the sample's signed distance from it, in noises; NaN until known
    noise="f4",  # so that the sample over `usual` is about exp(residual * noise)
)


class Changes(NamedTuple):
    disturbed: NDArray[np.uint8]  # for each row: CALM, INCIDENT or OUTAGE
    notices: list[Notice]
    standing: Bools  # for each row: whether it shows its incident, and is not on the way back
    norms: Records  # for each row


class SuddenChanges(Stage):
    state = ("zeros", "levels", "episodes")

    def __init__(self, warnings_per_week: float) -> None:
        self.warnings_per_week = float(warnings_per_week)
        self.zeros: Records = np.zeros(0, zeros.ZEROS)
        self.levels: Records = np.zeros(0, levels.LEVELS)
        self.episodes: Records = np.zeros(0, episodes.EPISODES)

    def configure(self, series: Ints, low_is_bad: Bools, high_is_bad: Bools) -> None:
        self.zeros["is_bad"][series] = low_is_bad
        self.episodes["low_is_bad"][series] = low_is_bad
        self.episodes["high_is_bad"][series] = high_is_bad

    def update(self, rows: Records, muted: Bools | None = None) -> Changes:
        """Rows that are `muted` are under maintenance: what happens in them starts no routine."""
        muted = np.zeros(len(rows), np.bool_) if muted is None else muted
        meanings = np.empty(len(rows), zeros.MEANING)
        zeros.read_zeros(self.zeros, rows, muted, meanings)
        readings = np.empty(len(rows), levels.READING)
        levels.read_levels(self.levels, rows, meanings, readings)
        disturbed, standing = np.empty(len(rows), np.uint8), np.empty(len(rows), np.bool_)
        norms = np.empty(len(rows), NORM)
        transitions = episodes.follow(
            self.episodes,
            rows,
            meanings,
            readings,
            self.warnings_per_week,
            disturbed,
            standing,
            norms,
        )
        notices = [_notice(rows, meanings, readings, found) for found in transitions]
        return Changes(disturbed, notices, standing, norms)


def _notice(rows: Records, meanings: Records, readings: Records, found: NoticeFields) -> Notice:
    row, move, kind, critical, since, expected, observed = found
    state, reason = OUTCOMES[move]
    # Levels ride the profile, which carries a zero a little to either side.
    if rows["value"][row] == 0 and abs(observed) < readings["unit"][row]:
        observed = 0.0
    if not meanings["signed"][row]:
        expected, observed = max(expected, 0.0), max(observed, 0.0)
    finding = _finding(move, kind, expected, observed)
    if kind == episodes.ZERO and meanings["flapping"][row]:
        finding += "; it keeps coming and going"
    return Notice(
        series=int(rows["series"][row]),
        row=row,
        kind=_KINDS[kind],
        state=state,
        severity="critical" if critical else "warning",
        time=int(rows["time"][row]),
        since=since,
        expected=expected,
        observed=observed,
        finding=finding,
        reason=reason,
    )


def _finding(move: int, kind: int, expected: float, observed: float) -> str:
    seen, usual = figure(observed), figure(expected)
    if move == Transition.RECOVERED and kind == episodes.SURGE and observed == 0 < expected:
        return f"it fell to 0, where about {usual} was expected"
    if move == Transition.RECOVERED:
        return f"back at {seen}, where about {usual} was expected"
    if move == Transition.SETTLED:
        return f"it has not recovered, and stays near {seen} in place of {usual}"
    finding = f"saw {seen} where about {usual} was expected"
    if expected <= 0 or observed <= 0:
        return finding
    ratio = observed / expected
    if ratio >= 2:
        return f"{finding}, {figure(ratio)} times as much"
    change = abs(ratio - 1)
    digits = 0 if 0.1 <= change < 0.99 else 1
    return f"{finding}, {change:.{digits}%} {'more' if ratio > 1 else 'less'}"
