"""Turns messages into samples. What cannot be read becomes a reject, never an exception."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from gafcast.daemon.inputs.formats import plain, prometheus
from gafcast.daemon.inputs.formats.decoded import Decoded, Group, Reject
from gafcast.daemon.inputs.formats.fields import Fields, Picked
from gafcast.daemon.inputs.formats.memo import Memo
from gafcast.daemon.inputs.formats.point import VALUE, Point
from gafcast.daemon.inputs.formats.reader import MessageReader
from gafcast.daemon.inputs.formats.tags import station_of
from gafcast.daemon.inputs.parse.times import LATEST
from gafcast.daemon.inputs.parse.values import (
    CLOCK_SLACK,
    UnreadableError,
    read_name,
    read_time,
    read_value,
)
from gafcast.daemon.settings.base import milliseconds
from gafcast.daemon.settings.traces import TraceSettings

log = logging.getLogger(__name__)

MAX_BYTES = 4 << 20  # of a message: four times what a broker takes by default
MAX_VALUES = 2_000_000  # of a message, however it is packed: 100,000 cells with 20 KPIs
REJECT_WEIGHT = 10  # values that a part which cannot be read counts as, by its cost
FUTURE_STEPS = 2  # that a sample may be ahead of its record's timestamp

_NUMBERS = frozenset((int, float))
_TOO_MANY = f"the message has over {MAX_VALUES:,} values"
_NO_KEY = "a topic with several partitions needs a key for each station, or else --rekey"


class Message(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...  # ms since the epoch, or -1
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class Decoder:
    def __init__(self, settings: TraceSettings) -> None:
        self.reader = MessageReader(settings)
        self._fields = Fields(settings, self.reader.station_in)
        self._zone, self._order, self._mark = settings.zone, settings.date_order, settings.decimal
        self._lead = FUTURE_STEPS * milliseconds(settings.step) if settings.step else 0
        self._alone = Memo[str, tuple[str]](lambda kpi: (read_name(kpi, "kpi") or VALUE,))
        expected = settings.input_format
        self._takes_prometheus = expected in (None, "prometheus") and not self._fields.named
        self._reported: set[str] = set()

    @property
    def named(self) -> Mapping[str, str]:
        """Each field that the options name, and its option."""
        return self._fields.named

    @property
    def unmatched(self) -> Mapping[str, str]:
        """Those of `named` that have been looked for, and that no message has had so far."""
        return self._fields.unmatched()

    def decode(
        self,
        records: Sequence[Message],
        now: int,
        keyed_from: int | None = None,
        horizons: Mapping[int, int] = {},
        most: float = math.inf,
    ) -> Decoded:
        """Records need a key from the offset `keyed_from` on.

        A collector with a wrong clock stamps its records wrongly too, so `now` also limits their
        times, except at the offsets that `horizons` gives the limit of an earlier reading.
        Packed records can hold any number of samples: it stops after the one that reaches `most`.
        Raises `RegistryDownError`, after which the same records can be decoded again.
        """
        decoded, horizon = Decoded(), now + max(self._lead, CLOCK_SLACK)
        read, add, groups = self.reader.read, self.add, decoded.groups
        fields, numbers, rejects, at = self._fields, decoded.numbers, decoded.rejects, -1
        add_simple, all_simple = self._add_simple, True
        for at, record in enumerate(records):
            limit = horizons.get(record.offset, horizon) if horizons else horizon
            lacks_key = not record.key and keyed_from is not None and record.offset >= keyed_from
            # A shortcut, which one message of another kind ends for the rest of these records.
            all_simple = all_simple and not lacks_key and add_simple(record, at, limit, decoded)
            if all_simple:
                continue
            first, payload = len(groups), record.value
            try:
                if payload is None:
                    raise UnreadableError("tombstone", "the record has no value")
                if len(payload) > MAX_BYTES:
                    raise UnreadableError("too_large", f"the message is over {MAX_BYTES >> 20} MiB")
                points = read(payload)
                if lacks_key:
                    raise UnreadableError("no_key", _NO_KEY)
                room, fields.searched = MAX_VALUES, 0
                for point in points:
                    room -= add(point, record, at, limit, decoded)
                    if room < fields.searched:
                        raise UnreadableError("too_large", _TOO_MANY)
            except UnreadableError as error:
                rejects.append(Reject(at, error.reason, error.detail))
            if len(groups) > first + 1:
                decoded.sort_from(first)
            if len(numbers) + len(rejects) >= most:
                break
        decoded.records = at + 1
        return decoded

    def report_unmatched(self) -> None:
        """Logs each field once that no message has had, and once more if it then turns up."""
        for field in self._reported - self.unmatched.keys():
            log.info("The field %s has now turned up.", field)
        for field, option in self.unmatched.items():
            if field not in self._reported:
                log.warning("No message so far has the field %s, which %s names.", field, option)
        self._reported = set(self.unmatched)

    def add(
        self, point: Point | UnreadableError, record: Message, at: int, horizon: float, out: Decoded
    ) -> int:
        """Its samples or its rejects. Returns how much it held, in values."""
        stamped = record.timestamp
        if not 0 <= stamped < LATEST:  # a producer may write any number
            stamped = min(max(stamped, 0), LATEST)
        try:
            if isinstance(point, UnreadableError):
                raise point
            picked = self._fields.pick(point, record.key)
            if picked is None:
                return len(point.values) or REJECT_WEIGHT
            if picked.time is not None:
                time = read_time(picked.time, self._zone, stamped, self._order) - point.period
            elif not (time := stamped):
                raise UnreadableError("bad_time", "the message has no time; see --time-field")
        except UnreadableError as error:
            out.rejects.append(Reject(at, error.reason, error.detail))
            return REJECT_WEIGHT

        early = ""
        if stamped > 0 and time > stamped + self._lead:
            early = f"the time is over {FUTURE_STEPS} steps after the record's timestamp"
        elif time > horizon:
            early = "the time and the record's timestamp are both ahead of this host's clock"
            out.horizons[record.offset] = int(horizon)

        for fault in picked.faults:
            out.rejects.append(Reject(at, fault.reason, fault.detail))
        kpis, values = picked.kpis, picked.values
        try:
            if point.format == "json" and not _NUMBERS.issuperset(map(type, values)):
                raise ValueError  # --decimal applies to its text, and true is no number
            has_text = point.has_text or type(values[0]) is str
            out.numbers.fromlist(list(map(float, values)) if has_text else values)
        except (ValueError, TypeError, OverflowError):
            kpis = self._add_one_by_one(point, picked, time, at, out)
        if kpis:
            out.groups.append(
                Group(
                    time, picked.station, kpis, point.cumulative, at, stamped, early, point.format
                )
            )
        return len(values) + len(picked.faults)

    def _add_simple(self, record: Message, at: int, horizon: int, out: Decoded) -> bool:
        """Whether it is one sound sample, which is then added as `add` would."""
        payload, stamped = record.value, record.timestamp
        if not (payload and len(payload) <= MAX_BYTES and 0 <= stamped < LATEST):
            return False
        try:
            if self._takes_prometheus and payload.startswith(prometheus.OPENING):
                found = prometheus.parse_sample(payload)
                kpi, labels, cumulative = prometheus.series_of(found.name, found.labels)
                given: str | int = found.timestamp
                format, station, value = "prometheus", station_of(labels), float(found.value)
            else:
                sample = plain.parse_sample(payload)
                if sample.kpi is None and self._fields.named:
                    return False
                kpi, cumulative, given = sample.kpi or "", False, sample.time
                format, station, value = "json", sample.station, sample.value
            station, kpis = read_name(station, "station"), self._alone[kpi]
            time = read_time(given, self._zone, stamped, self._order)
        except (ValueError, UnreadableError):
            return False
        if not station or time > horizon or (stamped and time > stamped + self._lead):
            return False
        out.groups.append(Group(time, station, kpis, cumulative, at, stamped, "", format))
        out.numbers.append(value)
        return True

    def _add_one_by_one(
        self, point: Point, picked: Picked, time: int, at: int, out: Decoded
    ) -> tuple[str, ...]:
        """Returns the KPIs that had a number or a gap."""
        kept = []
        for kpi, given in zip(picked.kpis, picked.values, strict=True):
            try:
                value = self._number(given, point, kpi in picked.optional)
            except UnreadableError as error:
                key = picked.station, kpi
                out.rejects.append(Reject(at, error.reason, error.detail, key, time))
                continue
            if value is not None:
                kept.append(kpi)
                out.numbers.append(value)
        return picked.kpis if len(kept) == len(picked.kpis) else tuple(kept)

    def _number(self, given: Any, point: Point, optional: bool) -> float | None:
        """None for what is plainly no number, in a field that nobody said would hold one."""
        if type(given) is list and len(given) == 1 and not optional:
            (given,) = given
        if given is None:
            return math.nan
        is_plain = point.format == "json"
        if not is_plain or type(given) not in (str, bool):
            try:
                return float(given)
            except (ValueError, TypeError, OverflowError):
                if optional and point.has_text:
                    return None
        try:
            return read_value(given, self._mark if is_plain else "point")
        except UnreadableError:
            if optional and not (type(given) is str and given[:1].isdigit()):
                return None
            raise
