"""A window's Gramian Angular Field in full, for the API and for images. The engine never builds it.

A browser draws its own from the window, in static/gramian.js.
"""

import numpy as np

from gafcast.models.runtime.arrays import Floats

LARGEST_SIDE = 512  # cells; a longer window is averaged down, since no screen shows more


def field_of(window: Floats) -> Floats | None:
    """[side, side], oldest sample first. None for a flat window."""
    side = min(len(window), LARGEST_SIDE)
    starts = np.arange(side) * len(window) // side
    means = np.add.reduceat(window - window.min(), starts) / np.diff(starts, append=len(window))
    if not np.ptp(means) > 0:
        return None
    angles = np.arccos(2 * (means - means.min()) / np.ptp(means) - 1)
    field: Floats = np.cos(angles[:, None] + angles)
    return field
