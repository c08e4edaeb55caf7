"""`limit` incidents: a series is past a limit that the operator has set."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gafcast.analyzer.detect import lifecycle
from gafcast.analyzer.detect.lifecycle import INCIDENT, OUTCOMES, Transition, notice
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.wording import figure
from gafcast.models.runtime.arrays import Floats, Ints, Records, fields
from gafcast.models.runtime.compiled import allocating
from gafcast.models.runtime.durations import MINUTE
from gafcast.models.runtime.stage import Stage

# Past the limit for either opens an incident, so that a lone glitch at a short step does not.
PAST_SAMPLES, PAST_TIME = 2, 15 * MINUTE
BACK_SAMPLES = 3  # within it, in a row, to close: a KPI that hovers there makes one incident

_SERIES = fields(
    limits=("f8", 2),  # below, above
    incident=INCIDENT,
    critical=("u1", 2),
    side="i1",
    past="u1",  # samples in a row
)
_NONE = (((-np.inf, False), (np.inf, False)),)
_Found: TypeAlias = tuple[int, int, int, int]  # the row, the transition, since, and the side


class Limits(Stage):
    state = ("series",)

    def __init__(self, wanted: bool) -> None:
        self.series = np.zeros((0, int(wanted)), _SERIES)  # no column, and so no bytes, unless used

    def restore(self, part: str, saved: NDArray[Any] | None, count: int) -> None:
        if saved is not None and saved["incident"]["phase"].any():
            self.series = saved[:0]  # an incident whose limit has been withdrawn must still close
        fits = saved is not None and saved.shape[1] == self.series.shape[1]
        super().restore(part, saved if fits else None, count)

    def configure(
        self, series: Ints, limits: Sequence[Sequence[tuple[float, bool]]] | None
    ) -> None:
        """For each series, its lower and upper limit, each with whether it is critical."""
        table = np.array(limits or _NONE, np.float64).reshape(-1, 1, 2, 2)
        self.series["limits"][series], self.series["critical"][series] = np.moveaxis(table, -1, 0)

    def of(self, series: Ints) -> Floats:
        """[series, lower and upper]."""
        limits: Floats = self.series["limits"][series].reshape(-1, 2)
        return limits

    def update(self, rows: Records, rules: Records) -> list[Notice]:
        found = _watch(rows, rules, self.series.ravel()) if self.series.size else []
        return [self._notice(rows, *one) for one in found]

    def _notice(self, rows: Records, at: int, transition: int, since: int, side: int) -> Notice:
        row, (_, reason) = rows[at], OUTCOMES[transition]
        series, value = int(row["series"]), float(row["value"])
        limit = float(self.series["limits"][series, 0, side])
        finding = f"saw {figure(value)}, {'over' if side else 'under'} the limit of {limit:g}"
        return notice(
            row,
            at,
            transition,
            kind="limit",
            severity="critical" if self.series["critical"][series, 0, side] else "warning",
            since=since,
            expected=None,
            observed=value,
            finding=f"back at {figure(value)}" if reason else finding,
            details={"limit": limit if np.isfinite(limit) else None, "side": "<>"[side]},
        )


@allocating
def _watch(rows: Records, rules: Records, states: Records) -> list[_Found]:
    found = [(0, 0, 0, 0) for _ in range(0)]
    for at in range(len(rows)):
        row, state = rows[at], states[rows[at].series]
        if rules[at].inconclusive:
            continue
        incident, side = state.incident, int(row.value > state.limits[1])
        past = side == 1 or row.value < state.limits[0]
        incident.since = min(incident.since, row.time)  # its time may have gone back
        if lifecycle.is_open(incident):
            calm = not past or side != state.side
            if lifecycle.advance(incident, calm, BACK_SAMPLES, False) == Transition.RECOVERED:
                found.append(
                    (at, Transition.RECOVERED.value, incident.since, 1 if state.side else 0)
                )
            continue
        state.past = (state.past + 1 if side == state.side else 1) if past else 0
        if state.past == 1:
            incident.since, state.side = row.time, side
        if state.past >= PAST_SAMPLES or state.past * row.step >= PAST_TIME:
            state.past = 0
            lifecycle.begin(incident)
            found.append((at, Transition.OPENED.value, incident.since, side))
    return found
