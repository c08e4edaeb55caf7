"""Rows as Kafka messages."""

from io import BytesIO

import polars as pl


def as_messages(frame: pl.DataFrame) -> tuple[list[bytes], list[bytes]]:
    """Each row's key, which is its station, and its JSON, with the time in ISO 8601."""
    lines = BytesIO()
    frame.with_columns(frame["time"].dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")).write_ndjson(lines)
    return frame["station"].cast(pl.Binary).to_list(), lines.getvalue().split(b"\n")[:-1]
