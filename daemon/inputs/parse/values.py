"""Reads one value of a message as a name, a time or a number, by the rules for a column."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl

from gafcast import InputError
from gafcast.daemon.engine.samples import as_time
from gafcast.daemon.inputs.parse.cells import MAX_NAME
from gafcast.daemon.inputs.parse.localize import offsets_around
from gafcast.daemon.inputs.parse.numbers import parse_numbers
from gafcast.daemon.inputs.parse.times import (
    EARLIEST,
    EPOCH_UNITS,
    LATEST,
    ORDERS,
    days_by_order,
    split_time,
)
from gafcast.daemon.settings.traces import DateOrder, DecimalMark
from gafcast.models.runtime.durations import DAY, HOUR, MINUTE

MAX_SPELLING = 64  # characters of a time or a number in quotes
LEAST_COUNT = 10**8  # seconds, in 1973; 20261103 is the digits of a date
CLOCK_SLACK = 10 * MINUTE  # between two hosts' clocks, and far more than NTP leaves

_COUNT = re.compile(r"[0-9]{9,}(\.[0-9]*)?")
_COMPACT = re.compile(r"(19|20)[0-9]{10}([0-9]{2})?")  # 202611030815 is no count of milliseconds


class UnreadableError(Exception):
    """`reason` labels the metric, so there are few. `detail` never quotes the record."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


def read_name(given: object, role: str) -> str:
    """As traces spell it, so that a history's names match. Empty if there is none."""
    if given is None:
        return ""
    if type(given) is int:
        given = str(given)
    if not isinstance(given, str):
        raise UnreadableError(f"bad_{role}", f"the {role} is neither text nor a whole number")
    if len(given) > MAX_NAME:
        raise UnreadableError("name_too_long", f"the {role} has over {MAX_NAME} characters")
    if given.isascii():
        return given.strip()
    try:
        given.encode()
    except UnicodeError:
        raise UnreadableError(f"bad_{role}", f"the {role} is not UTF-8 text") from None
    return unicodedata.normalize("NFC", given.strip())


def read_time(given: object, zone: ZoneInfo, stamped: int, order: DateOrder | None = None) -> int:
    """In ms since the epoch. The record's timestamp tells the two passes of a repeated hour."""
    if type(given) is str and len(given) <= MAX_SPELLING:
        first, second = _spelled_time(given, zone, order)
        if first == second:
            return first
        for time in (first, second):
            if 0 <= stamped + CLOCK_SLACK - time < HOUR:
                return time
        raise UnreadableError("bad_time", f"the time comes twice in {zone.key}; add its offset")
    if type(given) is int or type(given) is float:
        return _counted_time(given)
    if type(given) is datetime:  # as Avro's logical types come
        return read_time(given.isoformat(), zone, stamped)
    raise _no_time()


def read_value(given: object, mark: DecimalMark | None) -> float:
    """NaN for a missing value. The engine rejects one that is too large."""
    if given is None:
        return math.nan
    if type(given) is int or type(given) is float:
        try:
            return float(given)
        except OverflowError:
            return math.inf
    if type(given) is str and len(given) <= MAX_SPELLING:
        if mark != "comma":
            try:
                return float(given)
            except ValueError:
                pass
        if (value := _spelled_value(given, mark)) is not None:
            return value
    raise UnreadableError("bad_value", "the value is not a number")


@lru_cache(4096)  # a step's stations share their time
def _spelled_time(text: str, zone: ZoneInfo, order: DateOrder | None) -> tuple[int, int]:
    """The instant, or both of them in an hour that repeats."""
    text = text.strip().upper()
    if _COUNT.fullmatch(text) and not _COMPACT.fullmatch(text):
        time = _counted_time(float(text))
        return time, time
    if text.isdigit() and len(text) != len("20261103"):
        raise _no_time()
    shown, local = _shown_time(text, order)
    if not EARLIEST <= shown < LATEST:
        raise _no_time()
    before, after = offsets_around(int(shown), zone) if local else (0, 0)
    if before < after:
        raise UnreadableError("bad_time", f"the clocks of {zone.key} skip that time")
    return int(shown) - before, int(shown) - after


def _shown_time(text: str, order: DateOrder | None) -> tuple[float, bool]:
    """In ms or NaN, and whether that is on the wall clock."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        date, time, local = split_time(text)
        days = days_by_order(date)
        # 24/10/2026 shows its order, but the same feed would be rejected from the 1st to the 12th.
        plain = len(date[0]) == 4 or not "".join(date).isdigit()
        if not order and not plain and not math.isnan(time):
            raise UnreadableError("bad_time", "the date needs --date-order") from None
        return days[ORDERS.index(order or "ymd")] * DAY + time, local
    local = moment.tzinfo is None
    return as_time(moment.replace(tzinfo=UTC) if local else moment), local


def _counted_time(count: float) -> int:
    """From the epoch, in whichever of s, ms, µs and ns gives a year before 2200."""
    if count >= LEAST_COUNT:
        for milliseconds in EPOCH_UNITS:
            if count < LATEST / milliseconds:
                time = round(count * milliseconds)
                if milliseconds == 1000 or time > 11_000 * DAY:  # before 2000 it is a date too
                    return time
                break
    raise _no_time()


@lru_cache(1024)
def _spelled_value(text: str, mark: DecimalMark | None) -> float | None:
    """Vendors' marks for a missing value, and numbers such as 1 234,5."""
    try:
        numbers = parse_numbers(pl.Series([text.encode(errors="replace").decode()]), mark)
    except InputError:
        return None
    return None if numbers.bad[0] else float(numbers.values[0])


def _no_time() -> UnreadableError:
    return UnreadableError("bad_time", "the time is not ISO 8601, or epoch seconds or milliseconds")
