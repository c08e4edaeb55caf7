"""Kinds of KPI. This stage makes each one look like a volume, or says how it differs from one.

A counter's rows and windows become its increases. The other kinds keep their own values, so that
forecasts and explanations need no mapping back, and differ only in their `RULES`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect import tuning
from gafcast.analyzer.detect.changes.rules import RULES
from gafcast.analyzer.kinds import recognition
from gafcast.analyzer.kinds.counters import increases
from gafcast.analyzer.kinds.recognition import COUNTER, EVIDENCE, FAILURE, LOAD, SUCCESS
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine
from gafcast.models.runtime.stage import Stage
from gafcast.models.runtime.windows import Windows

KpiKind: TypeAlias = Literal["volume", "counter", "success", "failure", "load"]
KINDS: tuple[KpiKind, ...] = get_args(KpiKind)  # by their numbers
_DIRECTIONS = (None, "low", "high", "both")  # as bits

COLLAPSED = 0.9  # of its usual value, under which a success rate is critical
FULL = 0.95  # of its top, from which a load's surge is critical
FEW_ATTEMPTS, FEW_FAILURES = 100, 3  # a ratio of no more, off by no more, says nothing
USUAL_ATTEMPTS = 10_000  # that a ratio's usual value is taken over

_SERIES = fields(
    evidence=EVIDENCE,
    attempts="f4",
    usual_ratio="f4",
    kind="u1",  # in force
    declared="u1",  # plus 1, or 0
    bad="u1",
    cumulative="?",  # its feed has said so
)
_NO_ATTEMPTS = np.zeros(0)


class Converted(NamedTuple):
    windows: Windows
    rules: Records
    restarts: Bools | None  # rows at which a series became a counter, or stopped being one
    usable: Bools | None  # a counter's first reading is no increase; None if all are


class Kinds(Stage):
    state = ("series",)

    def __init__(self) -> None:
        self.series = np.zeros(0, _SERIES)

    def configure(
        self, series: Ints, kinds: Sequence[KpiKind | None], bad: Sequence[str | None]
    ) -> None:
        self.series["declared"][series] = [KINDS.index(kind) + 1 if kind else 0 for kind in kinds]
        self.series["bad"][series] = [_DIRECTIONS.index(direction) for direction in bad]

    def declare_cumulative(self, series: Ints) -> None:
        self.series["cumulative"][series] = True

    def are_counters(self, series: Ints) -> Bools:
        counters: Bools = self.series["kind"][series] == COUNTER
        return counters

    def freeze(self) -> None:
        """Keep the kinds that are in force, whatever follows."""
        self.series["declared"] = self.series["kind"] + 1

    def update(
        self, rows: Records, windows: Windows, measured: NDArray[np.uint8], attempts: Floats | None
    ) -> Converted:
        """Sets each row's `kind` and `top`, and a counter's `value`. A ratio has `attempts`."""
        rules, restarts = np.empty(len(rows), RULES), np.empty(len(rows), np.bool_)
        attempts = _NO_ATTEMPTS if attempts is None else attempts
        counters, restarted = _update(rows, attempts, windows.length, self.series, rules, restarts)
        if not counters:
            return Converted(windows, rules, restarts if restarted else None, None)
        used = int(windows.starts[-1]) + windows.length
        buffer, usable = np.empty(used + counters * windows.length), np.ones(len(rows), np.bool_)
        buffer[:used] = windows.buffer[:used]
        _convert(rows, buffer, measured, used, windows.length, usable)
        return Converted(
            Windows(buffer, rows["start"].copy(), windows.length),
            rules,
            restarts if restarted else None,
            None if usable.all() else usable,
        )

    def shown(self, series: Ints, windows: Floats, measured: NDArray[np.uint8]) -> Floats:
        """These windows as the later stages see them. It writes over them."""
        counters = np.flatnonzero(self.are_counters(series))
        if len(counters):
            _convert_whole(counters, windows, measured, np.empty(windows.shape[1]))
        return windows


def as_served(values: Floats, step: int, kind: KpiKind | None) -> Floats:
    """A whole series, with NaN in its gaps, as models see it: a counter becomes its increases."""
    if (KINDS.index(kind) if kind else _last_kind(values, step, np.zeros(1, EVIDENCE))) != COUNTER:
        return values
    measured, served = np.isfinite(values), np.array([values], np.float64)
    marks = measured.view(np.uint8)[None]
    _convert_whole(np.zeros(1, np.intp), served, marks, np.empty(len(values)))
    measured[measured.argmax()] = False
    return np.where(measured, served[0], np.nan)


@compiled
def _last_kind(values: Floats, step: int, evidence: Records) -> int:
    kind = 0
    for value in values:
        if np.isfinite(value):
            kind = recognition.recognise(evidence[0], value, value, step)
    return kind


def keep_in_range(rows: Records, *forecasts: Floats) -> None:
    """Lower whatever lies past a share's top. Each array has a row for each of `rows`."""
    if np.count_nonzero(rows["top"]):
        tops = np.where(rows["top"] > 0, rows["top"], np.inf)
        for figures in forecasts:
            np.minimum(figures.T, tops, out=figures.T)


@compiled
def _update(
    rows: Records, attempts: Floats, window: int, states: Records, rules: Records, restarts: Bools
) -> tuple[int, bool]:
    counters, restarted = 0, False
    for i in range(len(rows)):
        row, state, rule = rows[i], states[rows[i].series], rules[i]
        tries = attempts[i] if len(attempts) else 0.0
        rule.inconclusive = tries > 0 and _is_inconclusive(state, row.value, tries)
        share = state.usual_ratio if rule.inconclusive else row.value
        kind = recognition.recognise(state.evidence, row.value, share, row.step)
        kind = state.declared - 1 if state.declared else COUNTER if state.cumulative else kind
        restarts[i] = (kind == COUNTER) != (state.kind == COUNTER) and row.advance > 0
        if restarts[i]:
            row.fresh = window
        row.kind = state.kind = kind
        row.top = recognition.top_of(state.evidence) if kind in (SUCCESS, LOAD) else 0
        _set_rule(rule, state, row.top)
        counters, restarted = counters + int(kind == COUNTER), restarted or restarts[i]
    return counters, restarted


@subroutine
def _is_inconclusive(state: Record, ratio: float, attempts: float) -> bool:
    state.attempts = min(state.attempts + attempts, max(USUAL_ATTEMPTS, 20 * attempts))
    state.usual_ratio += attempts / state.attempts * (ratio - state.usual_ratio)
    off = abs(ratio - state.usual_ratio) * attempts
    return bool(attempts <= FEW_ATTEMPTS and off <= FEW_FAILURES)


@subroutine
def _set_rule(rule: Record, state: Record, top: int) -> None:
    kind = state.kind
    rule.share = kind == SUCCESS
    rule.critical_ratio = COLLAPSED if rule.share else 1 / tuning.CRITICAL_FACTOR
    rule.critical_above = FULL * top if kind == LOAD else np.nan
    # A load that was only recognised may still be a volume, whose outage must page.
    low = kind != FAILURE and not (kind == LOAD and state.declared)
    rule.low_is_bad = state.bad & 1 if state.bad else low
    rule.high_is_bad = state.bad & 2 if state.bad else not rule.share


@compiled
def _convert(
    rows: Records, buffer: Floats, measured: Ints, end: int, length: int, usable: Bools
) -> None:
    """Each gets a window of its own, since the oldest increase depends on where a window begins."""
    for i in range(len(rows)):
        row = rows[i]
        if row.kind == COUNTER:
            readings, window = slice(row.start, row.start + length), buffer[end : end + length]
            usable[i] = increases(buffer[readings], measured[readings], window)
            row.start, row.value, end = end, window[length - 1], end + length
            if row.fresh > row.advance or row.advance > 1 or row.filled == 2:
                row.fresh = length


@compiled
def _convert_whole(chosen: Ints, windows: Floats, measured: Ints, scratch: Floats) -> None:
    for at in chosen:
        known = increases(windows[at], measured[at], scratch)
        for place in range(len(scratch)):
            windows[at, place] = scratch[place] if known else 0.0
