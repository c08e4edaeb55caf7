"""A *baseline*: the seasonal profile at some past level, such as the one before an incident."""

from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.scale import expand, restate

BASELINE = fields(
    unit="f8",  # it keeps its own when the profile is rescaled to follow the series
    offset="f4",  # from the profile
)


@subroutine
def level(baseline: Record, season: Record) -> float:
    shifted = float(season.shape + baseline.offset)
    return shifted if baseline.unit == season.unit else restate(shifted, baseline.unit, season.unit)


@subroutine
def value(baseline: Record, season: Record) -> float:
    return expand(season.shape + baseline.offset, baseline.unit)


@subroutine
def place(baseline: Record, at_level: float, season: Record) -> None:
    baseline.unit, baseline.offset = season.unit, at_level - season.shape


@subroutine
def copy(source: Record, target: Record) -> None:
    target.unit, target.offset = source.unit, source.offset


@subroutine
def carry(baseline: Record, old_shape: float, old_unit: float, season: Record) -> None:
    """Keep its value across a break in the profile: a new unit, or the end of what was unknown."""
    unit = baseline.unit * (season.unit / old_unit) if old_unit else season.unit
    baseline.offset = restate(old_shape + baseline.offset, baseline.unit, unit) - season.shape
    baseline.unit = season.unit if baseline.unit == old_unit else unit
