"""Figures and durations as a ticket gives them."""

import math
from itertools import pairwise

_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def figure(value: float) -> str:
    """Three significant digits: 0.0412, 87.5, 38.5M."""
    text = f"{value:.3g}"
    if "e+" not in text:
        return text
    rounded = float(text)
    for size, prefix in _PREFIXES:
        if size <= abs(rounded) < 1000 * size:
            return f"{rounded / size:.3g}{prefix}"
    return text


def detail(value: float) -> float | None:
    """For an event's `details`, which are JSON and so have no NaN."""
    return round(float(value), 4) if math.isfinite(value) else None


def duration(milliseconds: int) -> str:
    """In the largest unit that fits and the next: 45 s, 18 min, 6 h 30 min."""
    seconds = max(milliseconds, 0) // 1000
    for (size, unit), (next_size, next_unit) in pairwise(_UNITS):
        if seconds >= size:
            rest = seconds % size // next_size
            return f"{seconds // size} {unit}" + (f" {rest} {next_unit}" if rest else "")
    return f"{seconds} s"


def comparison(observed: float, expected: float) -> str:
    """A clause: saw 40 where about 100 was expected, 60% less."""
    clause = f"saw {figure(observed)} where about {figure(expected)} was expected"
    if expected <= 0 or observed <= 0:
        return clause
    ratio = observed / expected
    if ratio >= 2:
        return f"{clause}, {figure(ratio)} times as much"
    change = abs(ratio - 1)
    digits = 0 if 0.1 <= change < 0.99 else 1
    return f"{clause}, {change:.{digits}%} {'more' if ratio > 1 else 'less'}"
