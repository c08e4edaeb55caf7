"""Each series' latest forecast for each duration, which the metrics and the page show."""

import numpy as np

from gafcast.models.leads.plan import KeyedStage, Leads
from gafcast.models.runtime.arrays import Floats, Ints, Records, fields
from gafcast.models.runtime.compiled import compiled

_LATEST = fields(key="i8", figures=("f8", 3))  # the forecast, and its lower and upper bounds


class LatestAhead(KeyedStage):
    state = ("series",)

    def __init__(self, leads: Leads) -> None:
        self.keys = {"series": leads.columns[leads.horizon :]}
        self.series = np.zeros((0, len(leads.durations)), _LATEST)

    def update(self, rows: Records, forecasts: Floats, bounds: Floats) -> None:
        if self.series.shape[1]:
            _keep(rows, forecasts, bounds, self.keys["series"], self.series)

    def of(self, series: Ints | slice) -> Floats:
        """[series, durations, 3]; NaN before the first."""
        records = self.series[series]
        return np.where(records["key"][..., None], records["figures"], np.nan)


@compiled
def _keep(rows: Records, forecasts: Floats, bounds: Floats, keys: Ints, states: Records) -> None:
    first = forecasts.shape[1] - len(keys)
    for i in range(len(rows)):
        for n in range(len(keys)):
            state = states[rows[i].series, n]
            state.key, state.figures[0] = keys[n], forecasts[i, first + n]
            state.figures[1], state.figures[2] = bounds[i, 0, first + n], bounds[i, 1, first + n]
