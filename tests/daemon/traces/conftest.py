from datetime import UTC, datetime

import numpy as np
import pytest

from gafcast.daemon.inputs.traces import read_trace, sorter
from gafcast.daemon.inputs.traces.tables import text
from gafcast.daemon.settings.traces import TraceSettings


@pytest.fixture
def read(tmp_path):
    """Reads paths, a data frame, or the content of a file called cell.csv."""

    def read(source, **options):
        if isinstance(source, str | bytes):
            path = tmp_path / "cell.csv"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = [path]
        return read_trace(source, TraceSettings.of(**options))

    return read


@pytest.fixture
def rows():
    """A trace's samples as (UTC time, station, value), with None for a missing value."""

    def rows(trace):
        return [
            (
                f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d %H:%M}",
                trace.keys[series][0],
                None if np.isnan(value) else value,
            )
            for batch in trace.batches()
            for series, time, value in zip(*(column.tolist() for column in batch), strict=True)
        ]

    return rows


@pytest.fixture
def little_memory(monkeypatch):
    """Makes a small file take the path of a huge one: many blocks, sorted on disk."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 400)
    monkeypatch.setattr(sorter, "MEMORY_ROWS", 16)
