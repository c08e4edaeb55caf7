"""Reads a column that gives each row's time zone, or its offset from UTC."""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from gafcast.daemon.inputs.parse.cells import distinct, simplified, tidied
from gafcast.daemon.inputs.parse.localize import instants
from gafcast.daemon.inputs.parse.times import NO_TIME, ZONES, Times
from gafcast.models.runtime.arrays import Bools, Ints

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+]?)(\d\d?(?=:)|(?<=[-+])[01]\d):?([0-5]\d)(?::00)?")
_AMOUNT = re.compile(r"(?:UTC|GMT)? ?([-+]?\d{1,5}(?:\.\d+)?) ?H?")
_LARGEST = 14 * 3600  # s: no zone is further from UTC


def zoned_instants(
    times: Times, column: pl.Series, otherwise: tzinfo | None
) -> tuple[Ints, Ints, Bools]:
    """As `instants`, each local time in its row's zone; and the rows whose zone is unknown."""
    first, second = times.time.copy(), times.time.copy()
    local = times.local & (times.time != NO_TIME)
    if not local.any():
        return first, second, local
    firsts, places = distinct(column)
    numbered: dict[tzinfo | None, int] = {None: 0}
    zones = (parse_zone(text, column.name) or otherwise for text in tidied(column.gather(firsts)))
    numbers = np.array([numbered.setdefault(zone, len(numbered)) for zone in zones])[places]
    for zone, number in numbered.items():
        if zone and (rows := local & (numbers == number)).any():
            first[rows], second[rows] = instants(Times(times.time[rows], local[rows], None), zone)
    return first, second, local & (numbers == 0)


def parse_zone(text: str, heading: str) -> tzinfo | None:
    upper = text.upper().replace("\u2212", "-")
    if upper in ZONES:
        seconds = ZONES[upper] * 3600.0
    elif offset := _OFFSET.fullmatch(upper):
        seconds = (int(offset[2]) * 3600 + int(offset[3]) * 60) * (-1 if offset[1] == "-" else 1)
    elif amount := _AMOUNT.fullmatch(upper.replace(",", ".")):
        # A bare 300 may be minutes or 03:00, so minutes need a heading that says so.
        number, minutes = float(amount[1]), "min" in simplified(heading)
        seconds = number * (60 if minutes else 1 if abs(number) >= 3600 else 3600)
    else:
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(text) if "/" in text else None
        return None
    if abs(seconds) > _LARGEST or seconds % 900:
        return None
    return timezone(timedelta(seconds=seconds)) if seconds else UTC
