"""Figures for the browser: JSON, and the compressed parts of a file that static/parts.js reads."""

import math
import zlib
from typing import Any, TypeAlias

import msgspec
import numpy as np

from gafcast.daemon.web.timeline import LOADINGS, OFFSETS, Timeline

Answer: TypeAlias = dict[str, Any]  # of the API, before it is JSON

_LEVEL = 3  # of zlib, for JSON: higher ones are slower, and gain little on numbers
_DIGITS = {"attributions": 5, "correlation": 2}  # past the first of the largest value
_DROPPED_BITS = 11  # of a float32's 23: what is left is right to 1 in 8,000, finer than a pixel


def to_json(content: Any) -> bytes:
    """NaN becomes null."""
    return msgspec.json.encode(content, enc_hook=_plain)


def json_part(content: Any) -> bytes:
    return zlib.compress(to_json(content), _LEVEL)


def explanation_part(facts: dict[str, Any]) -> bytes:
    """Rounded to what a chart can show, which halves it."""
    shown = dict(facts)
    for name, digits in _DIGITS.items():
        if (values := facts.get(name)) is not None and (largest := float(np.abs(values).max())):
            decimals = min(digits - math.floor(math.log10(largest)), 300)
            shown[name] = values.astype(np.float64).round(decimals)
    return json_part(shown)


def timeline_part(timeline: Timeline) -> bytes:
    """A line of JSON, then the columns. Each is split into byte planes, which compress well."""
    entries = timeline.entries
    head = {
        "step": timeline.step,
        "window": timeline.window,
        "late": timeline.late,
        "count": len(entries),
    }
    columns = [np.diff(entries["time"], prepend=0).astype("<f8"), entries["observed"].astype("<f8")]
    for name in (*OFFSETS, *LOADINGS):
        bits = entries[name].astype("<f4").view("<u4") + (1 << _DROPPED_BITS - 1)
        columns.append(bits >> _DROPPED_BITS << _DROPPED_BITS)
    planes = (column.view(np.uint8).reshape(-1, column.itemsize).T.tobytes() for column in columns)
    # A plane is runs or noise. Looking for other repeats takes twice as long, and saves 1 or 2%.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return packer.compress(b"".join([to_json(head), b"\n", *planes])) + packer.flush()


def _plain(value: Any) -> Any:
    if isinstance(value, Timeline):
        return value.columns()
    if isinstance(value, np.ndarray) and value.dtype == np.float32:
        return value.astype(str).astype(np.float64).tolist()  # without float64's false digits
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(type(value))
