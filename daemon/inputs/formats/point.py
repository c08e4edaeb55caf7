"""What every format yields: values that were measured together, as the message gives them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import msgspec

from gafcast.daemon.inputs.parse.cells import MAX_NAME
from gafcast.daemon.inputs.parse.values import UnreadableError

VALUE = "value"  # the name of a value that has no other
NAME_CUT = MAX_NAME + 1  # a name that many points share is cut here, where it is still too long

T = TypeVar("T")


class Point(msgspec.Struct, gc=False):
    """Nothing here is checked yet. `Fields` and `Decoder` do that, once for all formats."""

    format: str
    time: object  # None if the message has none
    names: tuple[str, ...]
    values: list[Any]  # one for each name
    measurement: object = None  # goes before each name, and stands for the name `value`
    tags: Mapping[str, Any] | None = None  # they name the station, unless `station` does
    station: object = None
    source: dict[str, Any] | None = None  # the message, for options that are paths into it
    period: int = 0  # ms that end at `time`; a period is dated by its start
    cumulative: bool = False  # the format says that the values are running totals
    has_text: bool = False  # some values may be states or descriptions, which are no fault


# A part that cannot be read is yielded as its error, so that it spoils no other part.
Points: TypeAlias = Iterable[Point | UnreadableError]


def malformed(detail: str) -> UnreadableError:
    return UnreadableError("bad_message", detail)


def shaped(message: object, shape: type[T], what: str) -> T:
    """Numbers may be in quotes. msgspec's complaint is left out, as it may quote the message."""
    try:
        return msgspec.convert(message, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError, OverflowError):
        raise malformed(f"a field is missing or of the wrong type for {what}") from None
