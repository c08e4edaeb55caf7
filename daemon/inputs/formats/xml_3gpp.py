"""3GPP's measurement files in XML: TS 32.435, and its successor in TS 28.532.

The file is parsed a piece at a time, and each measured object is dropped once it is read. The
parser is given nothing from before the root element, so no entity can be declared or fetched.
"""

import io
import json
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import msgspec

from gafcast.daemon.inputs.formats.measurements import MAX_DN, MAX_PERIOD, measured
from gafcast.daemon.inputs.formats.point import NAME_CUT, Point, Points, malformed
from gafcast.daemon.inputs.parse.values import UnreadableError
from gafcast.daemon.settings.base import milliseconds

PIECE = 1 << 16  # characters parsed at once
MAX_UNREAD = 4 << 20  # characters with no whole object in them; 20,000 counters take a quarter

ROOTS = ("measCollecFile", "measDataFile", "MeasDataFile")
_ENCODING = re.compile(rb"<\?xml\s[^>]*?encoding\s*=\s*[\"']([\w.-]+)")
# In any order, since some vendors put their style sheet before the declaration.
_PROLOG = re.compile(r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+>)*+", re.DOTALL)


def matches(head: bytes) -> bool:
    return head[:256].decode(json.detect_encoding(head), "ignore").lstrip().startswith("<")


def read(stream: IO[bytes]) -> Points:
    builder = TreeBuilder()
    holder = builder.start("holder", {})  # gives a hold on the root before it ends
    parser, document, unread = XMLParser(target=builder), None, 0
    try:
        for piece in _pieces(stream):
            parser.feed(piece)
            unread += len(piece)
            if document is None and len(holder):
                document = _Document(holder[0])
            for point in document.take(whole=False) if document else ():
                unread = 0
                yield point
            if unread > MAX_UNREAD:
                raise UnreadableError("too_large", "the XML has too much outside its measValues")
        parser.close()
    except ParseError as error:
        line = error.position[0]
        raise malformed(f"the XML is cut off or not well formed, near line {line}") from None
    except (UnicodeError, LookupError):
        raise malformed("the XML is not in the encoding that it declares") from None
    yield from (document or _Document(holder[0])).take(whole=True)


def _pieces(stream: IO[bytes]) -> Iterator[str]:
    head = stream.read(512)
    stream.seek(0)
    encoding: str = json.detect_encoding(head)
    if encoding == "utf-8" and (declared := _ENCODING.search(head)):
        encoding = declared[1].decode()
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        first = text.read(PIECE)
        start = prolog.end() if (prolog := _PROLOG.match(first)) else 0
        if not re.match(r"<\w", first[start : start + 2]):
            raise malformed("the XML has no root element, or declares entities, which are refused")
        yield "\n" * first.count("\n", 0, start) + first[start:]
        yield from iter(lambda: text.read(PIECE), "")
    finally:
        text.detach()


class _Document:
    """Takes what is whole out of the growing tree. Only the last child of a parent may not be."""

    def __init__(self, root: Element) -> None:
        namespace, brace, name = root.tag.rpartition("}")
        if name not in ROOTS:
            raise malformed("the XML is not a measurement file of 3GPP TS 32.435 or 28.532")
        self._root, self._skipped = root, len(namespace + brace)
        self._type, self._value, self._result, self._results, self._suspect = (
            f"{namespace}{brace}{name}"
            for name in ("measType", "measValue", "r", "measResults", "suspect")
        )
        self._prefix = self._element = ""
        self._begin_info()

    def _begin_info(self) -> None:
        self._end: str | None = None
        self._period = 0
        self._types: dict[str | None, str] = {}  # by `p`
        self._places: list[str | None] = []
        self._names: tuple[str, ...] = ()

    def take(self, whole: bool) -> Points:
        return self._children(self._root, whole)

    def _children(self, parent: Element, whole: bool, depth: int = 0) -> Points:
        children = parent[:]
        del parent[: None if whole else -1]
        for child in children:
            ended, tag = whole or child is not children[-1], child.tag
            if tag == self._value:
                if ended:
                    yield self._point(child)
            elif tag == self._type:
                if self._names:  # values came between
                    self._types, self._names = {}, ()
                if ended:
                    self._types[child.get("p")] = (child.text or "").strip()[:NAME_CUT]
            elif (name := tag[self._skipped :]) in ("measData", "measInfo") and depth < 2:
                yield from self._children(child, ended, depth + 1)
                if ended:
                    self._begin_info()
            elif ended:
                self._note(name, child)

    def _note(self, name: str, element: Element) -> None:
        if name == "measTypes":
            listed = enumerate((element.text or "").split(), 1)
            self._types = {str(place): kpi[:NAME_CUT] for place, kpi in listed}
            self._names = ()
        elif name == "granPeriod":
            self._end, self._period = element.get("endTime"), _period(element.get("duration", ""))
        elif name in ("managedElement", "measEntity"):
            self._element = (element.get("localDn") or element.get("userLabel") or self._element)[
                :MAX_DN
            ]
        elif name == "fileHeader":
            self._prefix = element.get("dnPrefix", "")[:MAX_DN]
            for sender in element:
                self._element = sender.get("localDn") or sender.get("senderName") or self._element
            self._element = self._element[:MAX_DN]

    def _point(self, element: Element) -> Point | UnreadableError:
        if not (self._end and self._period):
            return malformed("a measInfo has no granPeriod with an endTime and a duration")
        if not self._names:
            self._places, self._names = list(self._types), tuple(self._types.values())
        names = self._names
        if (listed := element.findtext(self._results)) is not None:
            values: list[Any] = listed.split()
            if len(values) != len(names):
                return malformed("measResults and measTypes differ in length")
        else:
            results = element.findall(self._result)
            values = [result.text for result in results]
            places = [result.get("p") for result in results]
            if places != self._places:
                if not self._types.keys() >= set(places):
                    return malformed("a result's `p` has no measType")
                names = tuple(map(self._types.__getitem__, places))
        flag = element.findtext(self._suspect)
        suspect = flag is not None and flag.strip().lower() in ("true", "1")
        dn, name = (self._prefix, self._element), element.get("measObjLdn", "")
        return measured("3gpp", dn, name, self._end, names, values, suspect, self._period)


def _period(duration: str) -> int:
    """In ms, or 0 if it is not one."""
    try:
        period = milliseconds(msgspec.convert(duration.strip(), timedelta))
    except msgspec.ValidationError:
        return 0
    return period if 0 < period <= MAX_PERIOD else 0
