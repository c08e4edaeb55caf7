"""Values as *levels*, `asinh(value / unit)`: logarithms for traffic, and linear around zero."""

import math

import numpy as np

from gafcast.models.runtime.compiled import seldom, subroutine

LINEAR = 0.5  # in level; below it one logarithm or exponential would lose digits
LARGEST_RATIO = 1e150  # whose square is still a number


@subroutine
def compress(value: float, unit: float) -> float:
    """A unit of 0 belongs to a series that has only ever been 0."""
    ratio = value / unit if unit > 0 else 0.0
    size = min(abs(ratio), LARGEST_RATIO)
    if size < LINEAR:
        return math.asinh(ratio)
    return math.copysign(math.log(size + math.sqrt(size * size + 1)), ratio)


@subroutine
def expand(level: float, unit: float) -> float:
    """By one exponential, which is four times as fast as `sinh`."""
    level = np.float64(level)  # in float32 its exponential would overflow
    if abs(level) < LINEAR:
        return unit * math.sinh(level)
    grown = math.exp(level)
    return unit * (grown - 1 / grown) / 2


@seldom
def restate(level: float, old_unit: float, new_unit: float) -> float:
    return compress(expand(level, old_unit), new_unit)


@subroutine
def median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
