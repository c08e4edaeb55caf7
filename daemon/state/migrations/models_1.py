"""From format 1: the models' stages."""

import numpy as np

from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.models.registry import ONLINE


def migrate(saved: SavedState) -> None:
    saved.facts["engine"]["model"] = saved.facts["engine"]["model"] or ONLINE
    latest = saved.arrays.pop("online.outlooks")  # its other terms follow from the state
    saved.put("online.series", output=latest["output"], forecast=latest["forecast"])
    saved.take("risk.series", "forecast")  # the intervals have it too
    rows, columns = np.tril_indices(saved.arrays["online.series"]["weights"].shape[1])
    saved.put("online.series", triangle=saved.take("online.series", "covariance")[:, rows, columns])
    _summarise_correlation(saved)
    _halve_guarded_windows(saved)


def _halve_guarded_windows(saved: SavedState) -> None:
    windows = saved.arrays["guard.windows"]
    anchors = windows[:, -1].astype(np.float32)
    windows -= anchors[:, None]
    saved.put("guard.series", anchor=anchors)
    saved.arrays["guard.windows"] = windows.astype(np.float32)


def _summarise_correlation(saved: SavedState) -> None:
    """R was kept whole. It follows from the window, if that has not moved on since."""
    del saved.arrays["correlation.previous"]
    windows, series = saved.arrays["grid.windows"], saved.arrays["correlation.series"]
    low, high = windows.min(1), windows.max(1)
    current = series["time"] == saved.arrays["grid.series"]["newest"]
    defined, field = series["defined"] & current & (low < high), np.zeros((len(series), 3))
    for at in np.flatnonzero(defined):
        cos = 2 * (windows[at] - low[at]) / (high[at] - low[at]) - 1
        angles = np.array([cos, np.sqrt(1 - cos**2)])
        angles -= angles.mean(1, keepdims=True)
        field[at] = (angles @ angles.T)[[0, 0, 1], [0, 1, 1]]
    reading = saved.arrays["scorecard.latest"]["reading"]
    loadings = np.column_stack([reading["cos_loading"], reading["sin_loading"]])
    saved.put(
        "correlation.series", low=low, high=high, field=field, loadings=loadings, defined=defined
    )
