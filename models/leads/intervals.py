"""90% intervals beyond t+1, for any model. As at t+1, a bound that is missed moves out."""

import math

import numpy as np

from gafcast.models.intervals import FIRST_ERROR, OUTLIER, Bounds, error_unit
from gafcast.models.leads.plan import KeyedStage, Leads, ring_place, steps_of
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import compiled, subroutine

MISSED = 0.05  # the share of samples beyond each bound
FIRST_REACH = 2.1  # mean errors from the forecast to each bound, as for a normal distribution
STRIDE = 0.12  # of its reach, that a miss moves a bound by
LEAST_REACH, MOST_REACH = 0.2, 20.0  # mean errors: a month at zero must not leave a bound there
ERROR_RATE = 0.02  # a lesson: errors hours ahead come in runs, which say little of the next
LEAST_OUTLIER = 0.01  # of the forecast, so that a flat series can become a noisy one
PLACES = 24  # forecasts that wait for their samples at a time

_WAITING = fields(due="i8", forecast="f8", unit="f8", below="f4", above="f4")  # the last in units
_LEAD = fields(
    key="i8",
    scored="i8",
    error="f8",  # mean absolute, in units
    below="f8",  # the bounds' reach, in mean errors
    above="f8",
    waiting=(_WAITING, PLACES),
)


class LeadIntervals(KeyedStage):
    state = ("leads",)

    def __init__(self, leads: Leads) -> None:
        self._plan = leads.columns, leads.learned, leads.horizon
        self.keys = {"leads": leads.columns[leads.learned]}
        self.leads = np.zeros((0, len(leads.learned)), _LEAD)

    def update(
        self, rows: Records, views: Records, forecasts: Floats, first: Bounds, normal: Bools
    ) -> Floats:
        """The lower and upper bounds, [rows, 2, columns]; no columns if there is only t+1."""
        bounds = np.empty((len(rows), 2, forecasts.shape[1] if self.leads.shape[1] else 0))
        if bounds.size:
            bounds[:, 0, 0], bounds[:, 1, 0] = first.lower, first.upper
            _update(rows, views, forecasts, normal, *self._plan, self.leads, bounds)
        return bounds


@compiled
def _update(
    rows: Records,
    views: Records,
    forecasts: Floats,
    normal: Bools,
    columns: Ints,
    learned: Ints,
    horizon: int,
    states: Records,
    out: Floats,
) -> None:
    for i in range(len(rows)):
        row, scale = rows[i], views[i].scale
        series_leads, slot = states[row.series], row.time // row.step
        lower, upper, floor = out[i, 0], out[i, 1], -np.inf if views[i].signed else 0.0
        for n in range(len(learned)):
            lead, last = series_leads[n], learned[n]
            steps = steps_of(columns[last], row.step)
            if steps == 1:
                lower[last], upper[last] = lower[0], upper[0]
                continue
            if lead.key == 0:
                lead.key, lead.error = columns[last], FIRST_ERROR
                lead.below = lead.above = FIRST_REACH
            place = ring_place(slot, steps, PLACES)
            if place >= 0 and normal[i] and lead.waiting[place].due == row.time:
                _score(lead, lead.waiting[place], row.value)

            first = learned[n - 1] + 1 if n and last < horizon else last
            for column in range(first, last + 1):
                below, above = lead.below * lead.error, lead.above * lead.error
                if column < last:
                    earlier, share = series_leads[n - 1], (last - column) / (last + 1 - first)
                    below += share * (earlier.below * earlier.error - below)
                    above += share * (earlier.above * earlier.error - above)
                forecast = forecasts[i, column]
                unit = error_unit(scale, forecast)
                lower[column] = max(forecast - below * unit, floor)
                upper[column] = forecast + above * unit
            if steps <= horizon:  # a duration is also a step of the path
                lower[steps - 1], upper[steps - 1] = lower[last], upper[last]

            place = ring_place(slot + steps, steps, PLACES)
            if place >= 0 and normal[i] and unit > 0:
                kept = lead.waiting[place]
                kept.due, kept.forecast, kept.unit = row.time + steps * row.step, forecast, unit
                kept.below, kept.above = below, above


@subroutine
def _score(lead: Record, kept: Record, value: float) -> None:
    """Against the bounds as they were given, since those are what must hold."""
    error, kept.due = (value - kept.forecast) / kept.unit, 0
    lead.below = _moved(lead.below, error < -kept.below)
    lead.above = _moved(lead.above, error > kept.above)
    lead.scored += 1
    size = min(math.fabs(error), OUTLIER * lead.error + LEAST_OUTLIER)
    lead.error += max(ERROR_RATE, 1 / lead.scored) * (size - lead.error)


@subroutine
def _moved(reach: float, missed: bool) -> float:
    return min(max(reach * (1 + STRIDE * (int(missed) - MISSED)), LEAST_REACH), MOST_REACH)
