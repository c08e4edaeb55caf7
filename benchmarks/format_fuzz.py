"""Damaged messages and files of every format, and messages built to be costly.

python -m benchmarks.format_fuzz [--each N] [--seed N]

A message must give samples or rejects, and a file may also give an `InputError`. Nothing else may
be raised, nothing may take long, and the process must stay small.
"""

import gzip
import io
import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from gafcast import InputError
from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.inputs.formats.decoder import MAX_BYTES
from gafcast.daemon.inputs.formats.files import read_file, recognise
from gafcast.daemon.inputs.formats.packed import MAX_UNPACKED
from gafcast.daemon.settings.traces import TraceSettings
from tests import collectors
from tests.collectors import FILE_FORMS, FORMS, Reading, Registry
from tests.damaged_messages import START, damaged
from tests.kafka_rig import from_command_line, memory_of

MAX_SECONDS, MAX_MEMORY = 10, 1 << 30  # of CPU for one input; of the process
OPTIONS = [
    {},
    {"value_field": ["*", "x=values[0]"], "station_field": ["tags.cell", "cell"]},
    {"value_field": ["ran.*", "event.a.b"], "kpi_field": "name", "time_field": "timestamp"},
]
READINGS = [Reading(name, START, {"down": 1.5, "L.up": 2e9, "gap": 0.0}) for name in ("A", "Ñ")]


def costly() -> Iterator[tuple[str, bytes]]:
    """Each is as large as a message may be, or unpacks to that limit."""

    def filled(head: bytes, unit: bytes, tail: bytes = b"", size: int = MAX_BYTES) -> bytes:
        return head + unit * ((size - len(head) - len(tail)) // len(unit)) + tail

    def packed(head: bytes, unit: bytes, tail: bytes = b"") -> bytes:
        return gzip.compress(filled(head, unit, tail, MAX_UNPACKED), 1)

    info = b'<measDataFile><measData><measInfo><granPeriod duration="PT1S" endTime="2023-11-14"/>'
    names = b" ".join(b"k%d" % number for number in range(10_000))
    fields = b",".join(b'"k%d":1' % number for number in range(150_000))
    yield "nested arrays", filled(b"", b"[")
    yield "empty objects", filled(b"[", b"{},", b"{}]")
    yield "packed empty objects", packed(b"[", b"{},", b"{}]")
    yield "packed bad lines", packed(b"m f=1\n", b"x\n")
    yield "packed fields", packed(b"m,host=a f=1", b",f=1")
    yield "many fields", b"m,host=a " + fields.replace(b'"', b"").replace(b":", b"=")
    yield "comments", filled(b"", b"#\n")
    yield "fields beside an array", filled(b'{%s,"event":[' % fields, b"{},", b"{}]}")
    yield "an object beside a batch", filled(b'{"a":{%s},"metrics":[' % fields, b"{},", b"{}]}")
    yield "zeros", gzip.compress(gzip.compress(bytes(4 * MAX_UNPACKED), 1))
    yield "nested elements", packed(info, b"<a>")
    yield "empty measValues", packed(info, b"<measValue/>")
    yield (
        "bins",
        packed(
            info + b'<measType p="1">a</measType>',
            b'<measValue measObjLdn="a"><r p="1">%s</r></measValue>' % (b"1," * 500_000),
        ),
    )
    listed = b'<measValue measObjLdn="a"><measResults>%s</measResults></measValue>' % (
        b"1 " * 10_000
    )
    yield "listed results", packed(info + b"<measTypes>%s</measTypes>" % names, listed)
    yield (
        "types between values",
        packed(
            info + b"<measTypes>%s</measTypes>" % names, b'<measType p="1">a</measType><measValue/>'
        ),
    )
    yield "packed Protobuf", packed(b"", b"\n\x02\x12\x00")


def measure(each: int = 5000, seed: int = 0) -> list[str]:
    chance, outcomes, faults = random.Random(seed), Counter[str](), []
    slowest = 0.0, ""

    def attempt(name: str, content: bytes, decoder: Decoder, file: TraceSettings | None) -> None:
        nonlocal slowest
        began = time.process_time()
        try:
            if file is None:
                record = SimpleNamespace(value=content, key=b"k", timestamp=START, offset=0)
                parts = [decoder.decode([record], START)]
            else:
                found = recognise(content[:65_536], file)
                parts = list(read_file(io.BytesIO(content), found, file, decoder)) if found else []
            for part in parts:
                sum(1 for _ in part.messages())  # names and times can be written again
            outcomes["rejects" if any(part.rejects for part in parts) else "no rejects"] += 1
        except Exception as error:
            if file is None or not isinstance(error, InputError):
                faults.append(f"{name}: {error!r:.200} from {content!r:.400}")
            outcomes["refused"] += 1
        slowest = max(slowest, (time.process_time() - began, name))

    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        settings = [TraceSettings.of(schema_registry=registry.url, **each) for each in OPTIONS]
        readers = [(Decoder(given), given) for given in settings]
        for form, write in FORMS.items():
            message = write(READINGS[1], registry)[0]
            for _ in range(each):
                attempt(form, damaged(message, chance), chance.choice(readers)[0], None)
        for form in FILE_FORMS:
            content = collectors.write_file(form, READINGS, Path(folder)).read_bytes()
            for _ in range(each // 5):
                attempt(
                    f"{form} file", damaged(b" " + content, chance)[1:], *chance.choice(readers)
                )
        for name, message in costly():
            for decoder, _ in readers:
                attempt(name, message, decoder, None)

    peak = memory_of(os.getpid(), "VmHWM")
    print(f"{outcomes.total():,} inputs: {dict(outcomes)}")
    print(f"slowest: {slowest[0]:.1f} s, {slowest[1]}; peak memory: {peak >> 20} MiB")
    faults += ["too slow"] * (slowest[0] > MAX_SECONDS) + ["too large"] * (peak > MAX_MEMORY)
    print(f"faults: {len(faults)}", *faults[:20], sep="\n")
    return faults


if __name__ == "__main__":
    raise SystemExit(bool(from_command_line(measure, __doc__)))
