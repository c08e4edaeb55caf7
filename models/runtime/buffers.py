"""Large arrays that a block barely touches, lent again once nothing refers to them.

The allocator would return each to the system, and the next block would fault its pages in anew.
"""

import weakref
from queue import Empty, SimpleQueue

import numpy as np

from gafcast.models.runtime.arrays import Floats

LARGE = 1 << 17  # values: a megabyte

_spare: SimpleQueue[Floats] = SimpleQueue()


def blank(count: int) -> Floats:
    """As `np.empty`."""
    if count < LARGE:
        return np.empty(count)
    try:
        owner = _spare.get_nowait()
    except Empty:
        owner = np.empty(0)
    if len(owner) < count:
        owner = np.empty(count + count // 8)  # blocks differ a little in size
    lent: Floats = np.frombuffer(owner.data, count=count)  # its views keep it alive, not `owner`
    weakref.finalize(lent, _spare.put, owner)
    return lent
