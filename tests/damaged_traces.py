"""Generated and damaged trace files.

A generated file must give exactly its samples. A damaged one must give a sound trace or a message.
"""

import csv
import gzip
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

from gafcast import InputError
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.traces import Trace, read_trace
from gafcast.daemon.settings.traces import TraceSettings

Row = tuple[datetime, str, float | None]

STATIONS = ["0042", "BCN-7", "Gràcia 1", "a,b", 'the "old" mast', "x;y", "1.10", "=1+1", "NA"]
HEADERS = [
    ("time", "station", "value"),
    ("PERIOD_START_TIME", "LNCEL name", "PDCP SDU Volume, DL"),
    ("Start Time", "Cell Name", "DL Traffic (MB)"),
    ("TIMESTAMP ", " EUtranCellFDD", "pmPdcpVolDlDrb"),
]
TIMES = [
    lambda t: t.strftime("%Y-%m-%dT%H:%M:%SZ"),
    lambda t: t.strftime("%Y-%m-%d %H:%M:%S"),
    lambda t: t.strftime("%d.%m.%Y %H:%M"),
    lambda t: t.strftime("%m/%d/%Y %I:%M:%S %p"),
    lambda t: t.strftime("%d-%b-%y %H:%M"),
    lambda t: t.strftime("%Y%m%d%H%M%S"),
    lambda t: t.strftime("%a, %d %b %Y %H:%M:%S GMT"),
    lambda t: t.astimezone(timezone(timedelta(hours=5.5))).isoformat(timespec="milliseconds"),
    lambda t: str(int(t.timestamp())),
    lambda t: str(int(t.timestamp() * 1000)),
]
NUMBERS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.9e}".format,
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
]
SPLINTERS = [
    *(b"\0", b"\xff", b'"', b",", b";", b"\n", b"\r", b"{", b"[", b"]", b"}", b"-", b"e999", b" "),
    *(b"NaN", b"inf", b"null", b"1970-01-01", b"9" * 30, b"\\ud800", b"\x1b[2J", b"^.*$"),
    *(b"x" * 400, "٣".encode()),
]


def generate_rows(rng: random.Random) -> list[Row]:
    start = datetime(rng.randint(2015, 2030), rng.randint(1, 12), rng.randint(13, 27), tzinfo=UTC)
    step = timedelta(minutes=rng.choice([1, 3, 15, 60]))
    stations = rng.sample(STATIONS, rng.randint(1, 3))
    rows: list[Row] = [
        (start + slot * step, station, round(rng.uniform(-1, 9) * 10 ** rng.randint(0, 6), 2))
        for slot in range(rng.randint(3, 12))
        for station in stations
    ]
    hole = rng.randrange(len(rows))
    rows[hole] = (*rows[hole][:2], None)
    if rng.random() < 0.3:
        rng.shuffle(rows)
    return rows


def as_csv(rows: list[Row], rng: random.Random) -> bytes:
    when, number = rng.choice(TIMES), rng.choice(NUMBERS)
    missing = rng.choice(["", "NIL", "/0", "-"])
    order = rng.sample(range(3), 3)
    table = [
        rng.choice(HEADERS),
        *((when(t), s, missing if v is None else number(v)) for t, s, v in rows),
    ]
    lines = [[row[column] for column in order] for row in table]
    if rng.random() < 0.3:
        lines.insert(rng.randint(1, len(lines)), [])
    above = rng.choice([[], [], [["Traffic, by cell"], []], [["Saved", "2026-10-25 08:12"], []]])
    below = rng.choice([[], [], [["Total 120 Records"]], [["", "", ""]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(above + lines + below)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def as_json(rows: list[Row], rng: random.Random) -> bytes:
    when = rng.choice([datetime.isoformat, datetime.timestamp])
    messages = [{"station": s, "time": when(t), "value": v} for t, s, v in rows]
    if rng.random() < 0.3:
        return json.dumps(messages, indent=rng.choice([None, 1])).encode()
    return "\n".join(json.dumps(message, ensure_ascii=False) for message in messages).encode()


def as_prometheus(rows: list[Row], rng: random.Random) -> bytes:
    series: dict[str, list[object]] = {}
    for when, station, value in rows:
        series.setdefault(station, []).append([when.timestamp(), str(value).replace("None", "NaN")])
    result = [{"metric": {"__name__": "up", "instance": s}, "values": v} for s, v in series.items()]
    return json.dumps(rng.choice([result, {"data": {"result": result}}])).encode()


def as_parquet(rows: list[Row], rng: random.Random) -> bytes:
    content = io.BytesIO()
    frame = pl.DataFrame(rows, HEADERS[0], orient="row")
    frame.write_parquet(content, compression=rng.choice(["zstd", "uncompressed"]))
    return content.getvalue()


def as_workbook(rows: list[Row], rng: random.Random) -> bytes:
    content = io.BytesIO()
    options = {"remove_timezone": True, "default_date_format": "d/m/yy h:mm", "in_memory": True}
    with xlsxwriter.Workbook(content, options | {"strings_to_formulas": False}) as book:
        book.set_properties({"created": rows[0][0]})
        sheet, top, left = book.add_worksheet(), rng.randint(0, 2), rng.randint(0, 2)
        for place, row in enumerate([rng.choice(HEADERS), *rows], top):
            sheet.write_row(place, left, row)
    return content.getvalue()


def damaged(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 8])):
        start = rng.randint(0, len(content))
        stop = start + rng.choice([0, 0, 1, 1, 3, 40, len(content)])
        echo = content[rng.randint(0, start) : start]
        patch = rng.choice([b"", rng.randbytes(1), rng.randbytes(stop - start), echo, *SPLINTERS])
        content = content[:start] + patch + content[stop:]
    return content


def check_sound(trace: Trace) -> list[Row]:
    series, times, values = (np.concatenate(parts) for parts in zip(*trace.batches(7), strict=True))
    assert len(times) == trace.size
    assert (np.diff(times) >= 0).all()
    assert not np.isinf(values).any()
    assert (np.bincount(series, minlength=len(trace.keys)) > 0).all()
    assert all(station and kpi for station, kpi in trace.keys)
    assert (trace.steps >= 1000).all()
    assert all(note.isprintable() for note in trace.notes)
    assert [history.key for history in trace.histories()] == trace.keys
    return [
        (as_datetime(t), trace.keys[s][0], None if np.isnan(v) else v)
        for s, t, v in zip(series, times.tolist(), values.tolist(), strict=True)
    ]


def try_one(seed: int, path: Path) -> str:
    """Says what came of the file, or raises."""
    rng = random.Random(seed)
    rows = generate_rows(rng)
    write = rng.choice([as_csv] * 6 + [as_json] * 2 + [as_prometheus, as_parquet, as_workbook])
    content, intact = write(rows, rng), rng.random() < 0.3
    if rng.random() < 0.1:
        content = gzip.compress(content, mtime=0)
    path.write_bytes(content if intact else damaged(content, rng))
    try:
        trace = read_trace(path, TraceSettings())
    except InputError as error:
        if intact or not str(error).isprintable():
            raise
        return "damaged, refused"
    found = check_sound(trace)
    if not intact:
        return "damaged, read"
    assert Counter(found) == Counter(rows)
    assert not trace.rejected
    return "intact, read exactly"
