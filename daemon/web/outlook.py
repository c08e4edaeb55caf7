"""What `--ahead` and `--limit` add to a series' latest forecast."""

import math
from typing import Any

import numpy as np

from gafcast.daemon.engine.forecasts import AHEAD
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.engine import EngineSettings


def outlook(view: EngineView, settings: EngineSettings, series: int) -> dict[str, Any]:
    leads, step, newest = view.leads, int(view.steps[series]), int(view.newest[series])
    times = newest + step * leads.steps(step)[leads.horizon :]
    made = zip(leads.names, times, view.ahead(np.array([series]))[0], strict=True)
    sides = zip("<>", settings.limits_of(view.key(series)[1]), strict=True)
    return {
        "ahead": [
            {"lead": name, "time": time, **dict(zip(AHEAD, figures, strict=True))}
            for name, time, figures in made
            if view.filled[series] and np.isfinite(figures[0])
        ],
        "limits": {side: limit.value for side, limit in sides if math.isfinite(limit.value)},
        "within": milliseconds(settings.within),
    }
