"""What `check` makes of a topic's first records."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from gafcast.daemon.engine.samples import SeriesKey, as_datetime
from gafcast.daemon.inputs.formats import Decoder, packed
from gafcast.daemon.inputs.formats.reader import FRAME
from gafcast.daemon.inputs.parse.cells import listed
from gafcast.daemon.settings.check import CheckSettings
from gafcast.daemon.stream.broker import Record

MOST_SAMPLES = 1_000_000  # looked at; a few records of packed XML hold as many
SHOWN_BYTES, SHOWN_SAMPLES = 200, 4  # of one message

Line = tuple[str, str]  # a subject and a finding

_FORMATS = {
    "json": "plain JSON",
    "telegraf": "Telegraf JSON",
    "influx": "InfluxDB line protocol",
    "otlp": "OTLP metrics",
    "gnmic": "gNMIc events",
    "prometheus": "prometheus-kafka-adapter JSON",
    "collectd": "collectd JSON",
    "ves": "VES perf3gpp events",
    "3gpp": "3GPP XML",
}


class FeedReport:
    def __init__(self, records: Sequence[Record], settings: CheckSettings, partitions: int) -> None:
        decoder, self._settings = Decoder(settings), settings
        decoded = decoder.decode(records, int(time.time() * 1000), most=MOST_SAMPLES)
        self._records, self._decoded = records[: decoded.records], decoded.without_early()
        self._unmatched = decoder.unmatched
        self.series: set[SeriesKey] = set(self._decoded.keys)
        self.formats = {group.format: group.record for group in decoded.groups}  # and an example
        self.why_rekey = self._why_rekey() if partitions > 1 else None

    @property
    def is_readable(self) -> bool:
        return 0 < len(self._decoded) >= len(self._decoded.rejects)

    def examples(self) -> Iterator[Line]:
        decoded, count = self._decoded, self._settings.messages
        for at, record in enumerate(self._records[:count]):
            payload = (record.value or b"")[:SHOWN_BYTES].decode(errors="replace")
            yield f"Offset {record.offset}", f"{payload}  (partition {record.partition})"
            rows = np.flatnonzero(decoded.record == at)
            rejects = [reject for reject in decoded.rejects if reject.record == at]
            for row in rows[:SHOWN_SAMPLES].tolist():
                (station, kpi), value = decoded.keys[row], decoded.numbers[row]
                moment = as_datetime(decoded.time[row]).isoformat().replace("+00:00", "Z")
                amount = "a gap" if np.isnan(value) else value
                yield "", f"-> station {station!r}, KPI {kpi!r}, {moment}: {amount}"
            if len(rows) > SHOWN_SAMPLES:
                yield "", f"-> and {len(rows) - SHOWN_SAMPLES:,} more"
            for reason, detail in islice(
                dict.fromkeys(each[1:3] for each in rejects), SHOWN_SAMPLES
            ):
                yield "", f"-> rejected as {reason}: {detail}"

    def findings(self) -> Iterator[Line]:
        decoded = self._decoded
        if not self._records:
            yield "Messages", "the topic has none yet"
            return
        if self.formats:
            described = (self._described(*pair) for pair in self.formats.items())
            yield "Format", "; and ".join(described)
        reasons = Counter(reject.reason for reject in decoded.rejects).most_common()
        rejected = ", ".join(f"{count:,} {reason}" for reason, count in reasons) or "none"
        held = f"{len(decoded):,} samples of {len(self.series):,} series"
        yield "Messages", f"the first {len(self._records):,} hold {held}; rejected: {rejected}"
        counters = {kpi for group in decoded.groups if group.cumulative for kpi in group.kpis}
        for subject, found in (
            ("Stations", {station for station, _ in self.series}),
            ("KPIs", {kpi for _, kpi in self.series}),
            ("Counters", counters),
        ):
            if found:
                yield subject, f"{len(found):,}: {listed(sorted(found), 5)}"
        for field, option in self._unmatched.items():
            yield "Unmatched", f"no message has the field {field}, which {option} names"

    def fault(self) -> str | None:
        decoded = self._decoded
        if len(decoded.rejects) > len(decoded):
            ((reason, _),) = Counter(reject.reason for reject in decoded.rejects).most_common(1)
            example = next(reject for reject in decoded.rejects if reject.reason == reason)
            return f"Most messages would be rejected: {example.detail}."
        if self._unmatched and not self._settings.history:  # the option may be the history's
            field, option = next(iter(self._unmatched.items()))
            return f"No message has the field {field}, which {option} names."
        if self._records and not len(decoded):
            return "The messages hold no samples."
        if self.why_rekey and not self._settings.rekey:
            return f"{self.why_rekey} Give --rekey, or have the producer key them by station."
        return None

    def _described(self, format: str, at: int) -> str:
        payload, name = self._records[at].value or b"", _FORMATS[format]
        if packed.matches(payload):
            return f"{name}, packed"
        if payload[:1] != b"\0":
            return name
        if payload[FRAME : FRAME + 1] in b"{[" and payload.rstrip().endswith((b"}", b"]")):
            return f"{name}, behind Confluent's frame"
        return "Avro" if format == "json" else f"Avro, shaped as {name}"

    def _why_rekey(self) -> str | None:
        if 2 * sum(not record.key for record in self._records) > len(self._records):
            return "Most records have no key, and the topic has several partitions."
        times: dict[tuple[str, tuple[str, ...]], list[tuple[int, int]]] = defaultdict(list)
        for group in self._decoded.groups:
            place = self._records[group.record].partition
            times[group.station, group.kpis].append((group.time, place))
        # A series moves once when partitions are added; one that keeps moving has no fixed key.
        moving = [
            station
            for (station, _), seen in times.items()
            if sum(one[1] != other[1] for one, other in pairwise(sorted(seen))) > 2
        ]
        return f"The samples of {moving[0]!r} come in several partitions." if moving else None
