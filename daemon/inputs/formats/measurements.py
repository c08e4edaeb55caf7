"""3GPP's performance measurements, which its XML files and VES events carry alike."""

from itertools import repeat
from typing import Any

from gafcast.daemon.inputs.formats.memo import Memo
from gafcast.daemon.inputs.formats.point import Point
from gafcast.models.runtime.durations import DAY

MAX_DN = 1024  # characters; 3GPP allows a distinguished name 400
MAX_BINS = 200_000  # of one object; a busy cell has a few thousand
MAX_PERIOD = 366 * DAY


def measured(
    format: str,
    element: tuple[str, str],
    measured_object: str,
    time: object,
    names: tuple[str, ...],
    values: list[Any],
    suspect: bool,
    period: int = 0,
) -> Point:
    """`element` is the DN's prefix, and the managed element's own name."""
    try:
        values = list(map(float, values))
    except (ValueError, TypeError, OverflowError):
        names, values = _with_bins(names, values)
    if suspect:
        values = [None] * len(values)
    station, tags = _OBJECTS[*element, measured_object[:MAX_DN]]
    return Point(format, time, names, values, None, tags, station, None, period)


def _with_bins(names: tuple[str, ...], values: list[Any]) -> tuple[tuple[str, ...], list[Any]]:
    """A result such as `4,0,7` is a distribution, and each of its bins a KPI."""
    texts = ["" if value is None else str(value) for value in values]
    commas = tuple(map(str.count, texts, repeat(",")))
    if not 0 < sum(commas) < MAX_BINS:
        return names, values
    return _BINS[names, commas], ",".join(texts).split(",")


def _bin_names(key: tuple[tuple[str, ...], tuple[int, ...]]) -> tuple[str, ...]:
    return tuple(
        f"{name}[{place}]" if commas else name
        for name, commas in zip(*key, strict=True)
        for place in range(commas + 1)
    )


def _described(key: tuple[str, str, str]) -> tuple[str, dict[str, str]]:
    """The object's whole DN; and, for `--station-field`, its parts."""
    prefix, element, own = ([part.strip() for part in dn.split(",") if part.strip()] for dn in key)
    if len(element) == 1 and any(part.endswith(f"={element[0]}") for part in (*prefix, *own)):
        element = []  # some vendors give a bare name, and then repeat it
    parts = _chained(_chained(prefix, element), own)
    tags = {kind: name for kind, _, name in (part.partition("=") for part in parts) if name}
    return ",".join(parts), tags | {"localDn": key[1], "measObjLdn": key[2]}


def _chained(first: list[str], second: list[str]) -> list[str]:
    """Vendors differ on where one DN ends and the next begins, so the two may overlap."""
    for shared in range(min(len(first), len(second)), 0, -1):
        if first[-shared:] == second[:shared]:
            return first + second[shared:]
    return first + second


_BINS, _OBJECTS = Memo(_bin_names), Memo(_described)
