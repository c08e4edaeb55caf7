"""The compressed parts that a self-contained file carries. static/parts.js reads them."""

import zlib
from typing import Any

import numpy as np

from gafcast.daemon.web.document import to_json
from gafcast.daemon.web.timeline import LOADINGS, OFFSETS, Timeline

_LEVEL = 3  # of zlib: within 3% of its best on these, at a third of the time
_DROPPED_BITS = 11  # of a float32's 23: what is left is right to 1 in 8,000, finer than a pixel


def json_part(content: Any) -> bytes:
    return zlib.compress(to_json(content), _LEVEL)


def timeline_part(timeline: Timeline) -> bytes:
    """A line of JSON, then the columns. Each is split into byte planes, which compress well."""
    entries = timeline.entries
    head = {"step": timeline.step, "window": timeline.window, "late": timeline.late}
    columns = [np.diff(entries["time"], prepend=0).astype("<f8"), entries["observed"].astype("<f8")]
    for name in (*OFFSETS, *LOADINGS):
        bits = entries[name].astype("<f4").view("<u4") + (1 << _DROPPED_BITS - 1)
        columns.append(bits >> _DROPPED_BITS << _DROPPED_BITS)
    planes = (column.view(np.uint8).reshape(-1, column.itemsize).T.tobytes() for column in columns)
    return zlib.compress(
        b"".join([to_json(head | {"count": len(entries)}), b"\n", *planes]), _LEVEL
    )
