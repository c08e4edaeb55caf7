"""Rows as Kafka messages, keyed by station."""

from io import BytesIO
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

MOST_BYTES = 900_000  # of one array: a broker takes messages of 1 MB by default


def as_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """Each row's key and its JSON."""
    return _keys(frame["station"]), _lines(frame).getvalue().split(b"\n")[:-1]


def as_station_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """A key and a JSON array for each station's rows of one time. A huge one is sent in parts."""
    firsts = _firsts(frame)
    if frame.select("station", "time")[firsts].is_duplicated().any():  # stations' rows are mixed
        frame = frame.with_row_index().sort(pl.col("index").min().over("station", "time"), "index")
        firsts = _firsts(frame := frame.drop("index"))
    text = _lines(frame).getbuffer()
    codes = np.frombuffer(text, np.uint8)
    starts = np.r_[0, np.flatnonzero(codes == ord("\n")) + 1]
    codes[starts[1:] - 1] = ord(",")

    most = max(MOST_BYTES // int(np.diff(starts).max()), 1)  # rows
    ranks = np.arange(len(frame)) - firsts.repeat(np.diff(firsts, append=len(frame)))
    firsts = np.flatnonzero(ranks % most == 0)
    bounds = pairwise([*starts[firsts].tolist(), len(text)])
    arrays = [b"".join((b"[", text[start : end - 1], b"]")) for start, end in bounds]
    return _keys(frame["station"].gather(firsts)), arrays


def _firsts(frame: pl.DataFrame) -> NDArray[np.intp]:
    """The rows whose station or time is not that of the row before."""
    station, time = (frame[name].ne_missing(frame[name].shift()) for name in ("station", "time"))
    return np.flatnonzero((station | time).to_numpy())


def _keys(stations: pl.Series) -> list[bytes]:
    return stations.cast(pl.Binary).to_list()


def _lines(frame: pl.DataFrame) -> BytesIO:
    """A line of JSON for each row, with the time in ISO 8601. Rows mostly share their times."""
    runs = frame["time"].rle_id()
    times = (
        frame["time"].filter(runs.ne_missing(runs.shift())).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    )
    frame.with_columns(times.gather(runs)).write_ndjson(lines := BytesIO())
    return lines
