"""Rows as Kafka messages, keyed by station."""

import msgspec
import polars as pl

MOST_BYTES = 900_000  # of one array: a broker takes messages of 1 MB by default

_KEY = pl.col("station").cast(pl.Binary)
# Times are slow to spell, and rows mostly share them.
_TIMES = pl.col("time").rle().struct.field("value").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
_TIME = _TIMES.gather(pl.col("time").rle_id()).alias("time")


def as_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """Each row's key and its JSON."""
    keys, rows = frame.select_seq(_KEY, json=_json(_row(frame)))
    return keys.to_list(), rows.to_list()


def as_station_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """A key and a JSON array for each station's rows of one time. A huge one is sent in parts."""
    rows = frame.select_seq(_KEY, "time", v=_row(frame))
    grouped = rows.group_by("station", "time", maintain_order=True).agg("v")
    keys, arrays = [], []
    for key, text in grouped.select_seq("station", _json(pl.struct("v"))).iter_rows():
        parts = _in_parts(text[len(b'{"v":') : -1])  # polars encodes objects only
        keys += [key] * len(parts)
        arrays += parts
    return keys, arrays


def _in_parts(array: bytes) -> list[bytes]:
    if len(array) <= MOST_BYTES:
        return [array]
    rows = msgspec.json.decode(array, type=list[msgspec.Raw])
    most = max(MOST_BYTES // (max(map(len, rows)) + 1), 1)
    return [msgspec.json.encode(rows[start : start + most]) for start in range(0, len(rows), most)]


def _row(frame: pl.DataFrame) -> pl.Expr:
    return pl.struct(_TIME if name == "time" else name for name in frame.columns)


def _json(rows: pl.Expr) -> pl.Expr:
    return rows.struct.json_encode().cast(pl.Binary)
