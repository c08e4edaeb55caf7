"""Rows as Kafka messages, keyed by station."""

from io import BytesIO
from itertools import pairwise

import numpy as np
import polars as pl

MOST_BYTES = 900_000  # of one array: a broker takes messages of 1 MB by default


def as_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """Each row's key and its JSON."""
    return frame["station"].cast(pl.Binary).to_list(), _lines(frame).split(b"\n")[:-1]


def as_station_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """A key and a JSON array for each station's rows of one time. A huge one is sent in parts."""
    places = frame.select("station", "time", place=pl.int_range(pl.len()))
    order = places.select(pl.col("place").min().over("station", "time")).to_series().to_numpy()
    if (order[1:] < order[:-1]).any():  # stations' rows are mixed
        rows = np.argsort(order, kind="stable")
        frame, order = frame[rows], order[rows]
    firsts = np.flatnonzero(np.diff(order, prepend=-1))
    lines = _lines(frame)
    ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1
    starts = np.r_[0, ends]
    longest = int(np.diff(starts).max())
    most = max(MOST_BYTES // longest, 1)
    ranks = np.arange(len(order)) - np.repeat(firsts, np.diff(firsts, append=len(order)))
    firsts = np.flatnonzero(ranks % most == 0)
    text = lines.replace(b"\n", b",")
    bounds = pairwise([*starts[firsts].tolist(), len(text)])
    keys = frame["station"].gather(firsts).cast(pl.Binary).to_list()
    return keys, [b"[%b]" % text[start : end - 1] for start, end in bounds]


def _lines(frame: pl.DataFrame) -> bytes:
    """A line of JSON for each row, with the time in ISO 8601."""
    lines = BytesIO()
    frame.with_columns(frame["time"].dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")).write_ndjson(lines)
    return lines.getvalue()
