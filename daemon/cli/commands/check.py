"""`gafcast check`: tests what `run` needs, and shows how messages are read. Changes nothing."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gafcast import InputError
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.formats import Decoded, Decoder
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.process.terminal import out, printable
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.check import CheckSettings
from gafcast.daemon.state import Store
from gafcast.daemon.stream.broker import Access, Cluster, Record, Writer, peek
from gafcast.daemon.stream.reloads import Reloads
from gafcast.daemon.stream.service import examine, weaknesses
from gafcast.daemon.stream.step_check import confirms, latest_cadence
from gafcast.daemon.stream.topics import output_topics
from gafcast.daemon.stream.warm_start import read_history

RECORDS, SECONDS = 50_000, 15  # to read: two steps of a large fleet, or as far as it gets
SHOWN_BYTES, SHOWN_SAMPLES = 200, 4  # of one message


def main(settings: CheckSettings) -> None:
    access, files = Access(settings), Reloads(settings)
    model = files.model.name if files.model else settings.model
    given = spell(milliseconds(settings.step))
    _say("Settings", f"model {model}, window {settings.window}, step {given}")
    if settings.maintenance:
        _say("Maintenance", f"{len(files.windows):,} windows")
    if settings.inventory:
        _say("Inventory", f"{len(read_inventory(settings.inventory)):,} stations")
    with access.starting():
        with Cluster(access) as cluster, Writer(access):
            user = f" as {settings.sasl_username}" if settings.sasl_username else ""
            _say("Broker", f"{settings.kafka} over {settings.protocol}{user}")
            view, store = examine(settings, cluster, settings.state or Path())
            _say("Topic", f"{settings.topic}; partitions: {view.partitions}")
            missing = [name for name in output_topics(settings.topic) if not cluster.exists(name)]
            _say("Outputs", f"`run` will create {', '.join(missing)}" if missing else "they exist")
            for weakness in weaknesses(settings, cluster):
                _say("Warning", weakness)
        if settings.state:
            _check_state(store)
        held = {number: range(end) for number, end in enumerate(view.ends)}
        records = peek(access, settings.topic, held, SECONDS, max(RECORDS, settings.messages))
        cadence = latest_cadence(access, settings, view.ends)

    keyed_from = 0 if view.partitions > 1 else None
    decoded = Decoder(settings).decode(records, int(time.time() * 1000), keyed_from).without_early()
    _show(records, decoded, settings.messages)
    if settings.history:
        recorded, live = set(read_history(settings).keys), {row[1] for row in decoded.rows}
        _say("History", f"it matches {len(recorded & live):,} of {len(live):,} series seen")
    _judge(records, decoded)
    if step := cadence.step():
        _say("Cadence", f"a sample every {spell(step)}")
    elif other := cadence.other_step():
        _say("Cadence", f"the samples so far are {spell(other)} apart, so `run` will wait for more")
    else:
        _say("Cadence", "too few steady samples to tell")
    confirms(step, settings)
    out.print("No fault found.")


def _check_state(store: Store) -> None:
    store.check_writable()
    partitions = {header.partition for header in store.survey()}
    strangers = "".join(f"; not used: {name}" for name in store.strangers()[:5])
    _say("State", f"{store.folder}; partitions with a snapshot: {len(partitions)}{strangers}")


def _show(records: Sequence[Record], decoded: Decoded, count: int) -> None:
    readings: dict[int, list[str]] = defaultdict(list)
    for when, (station, kpi), value, at in decoded.rows:
        if at < count:
            amount = "a gap" if np.isnan(value) else value
            moment = as_datetime(when).isoformat().replace("+00:00", "Z")
            readings[at].append(f"station {station!r}, KPI {kpi!r}, {moment}: {amount}")
    for reject in decoded.rejects:
        if reject.record < count:
            readings[reject.record].append(f"rejected as {reject.reason}: {reject.detail}")
    for at, record in enumerate(records[:count]):
        payload = (record.value or b"")[:SHOWN_BYTES].decode(errors="replace")
        _say(f"Offset {record.offset}", f"{payload}  (partition {record.partition})")
        for reading in readings[at][:SHOWN_SAMPLES]:
            _say("", f"-> {reading}")
        if (more := len(readings[at]) - SHOWN_SAMPLES) > 0:
            _say("", f"-> and {more:,} more")


def _judge(records: Sequence[Record], decoded: Decoded) -> None:
    if not records:
        _say("Messages", "the topic has none yet")
        return
    series = len({row[1] for row in decoded.rows})
    reasons = Counter(reject.reason for reject in decoded.rejects).most_common()
    rejected = ", ".join(f"{count:,} {reason}" for reason, count in reasons) or "none"
    _say(
        "Messages",
        f"the first {len(records):,} hold {len(decoded.rows):,} samples of {series:,} series; "
        f"rejected: {rejected}",
    )
    if len(decoded.rejects) > len(decoded.rows):
        example = next(reject for reject in decoded.rejects if reject.reason == reasons[0][0])
        raise InputError(f"Most messages would be rejected: {example.detail}.")


def _say(subject: str, finding: str) -> None:
    out.print(f"{subject:<12} {printable(finding)}", soft_wrap=True)
