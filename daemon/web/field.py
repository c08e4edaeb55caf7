"""A window's Gramian Angular Field in full, to look at. The engine never needs it built."""

from threading import Lock

import numpy as np

from gafcast.models.arrays import Floats

LARGEST_SIDE = 512  # cells; a longer window is averaged down, since no screen shows more

_first_use = Lock()


def field_of(window: Floats) -> Floats | None:
    """[side, side], oldest sample first. None for a flat window. The first call takes seconds."""
    if not np.ptp(window) > 0:
        return None
    with _first_use:  # several viewers must not each import and compile it
        from pyts.image import GramianAngularField

        # Scaled here as well, because pyts takes a very small range for a flat one.
        scaled = (window - window.min()) / np.ptp(window)
        transform = GramianAngularField(min(len(window), LARGEST_SIDE), method="summation")
        field: Floats = transform.transform(scaled[None])[0]
    return field
