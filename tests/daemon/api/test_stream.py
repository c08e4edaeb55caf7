import json
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon import Stream, replay
from gafcast.daemon.simulator import simulate

START = 1_792_882_800
ORDER = ["station", "kpi", "time"]


def message(slot, step=180, **fields):
    return {"station": "A", "time": START + slot * step, "value": 100.0 + slot % 7} | fields


@pytest.fixture(scope="module")
def trace():
    """The first station's traffic stops after a day."""
    frame = simulate(stations=2, days=2, seed=1)
    frame = frame.filter(pl.col("kpi") == pl.col("kpi").first()).head(1100)
    late = pl.col("time") > pl.col("time").min() + timedelta(days=1)
    stops = late & (pl.col("station") == pl.col("station").first())
    return frame.with_columns(value=pl.when(stops).then(0).otherwise("value"))


@pytest.mark.parametrize("form", [lambda part: part, pl.DataFrame.to_dicts])
def test_pushes_of_any_size_give_what_a_replay_gives(trace, form):
    stream, cuts = Stream(horizon=3), [0, 1, 2, 3, 3, 40, 500, 961, 962, len(trace)]
    results = [stream.push(form(trace[a:b])) for a, b in pairwise(cuts)]
    forecasts, events, problems = (
        pl.concat(each, how="diagonal_relaxed") for each in zip(*results, strict=True)
    )
    expected = replay(trace, horizon=3)
    assert forecasts.sort(ORDER).equals(expected.forecasts.drop("actual").sort(ORDER))
    assert "outage" in events["kind"]
    assert events["id", "state", "time"].equals(expected.events["id", "state", "time"])
    assert set(problems["id"]) <= set(expected.problems["id"])
    assert not stream.rejected


def test_pandas_goes_in_and_comes_out(trace):
    table = trace.to_pandas()
    forecasts, events, problems = Stream().push(table.set_index("time"))
    replayed = replay(table, frames="pandas")
    assert {type(each) for each in (forecasts, events, problems, replayed.problems)} == {
        pd.DataFrame
    }
    assert str(forecasts["time"].dt.tz) == "UTC"
    assert sorted(forecasts["forecast"]) == sorted(replayed.forecasts["forecast"])
    assert isinstance(replay(table).forecasts, pl.DataFrame)
    with pytest.raises(InputError, match="'polars' or 'pandas'"):
        Stream(frames="numpy")


@pytest.mark.parametrize(
    "sample",
    [
        message(0, time=pd.Timestamp(START, unit="s"), value=np.float32(100)),
        {name: [value] for name, value in message(0).items()},
        json.dumps(message(0)),
        {("topic", 0): [], ("topic", 1): [SimpleNamespace(value=message(0))]},
        f"pm,cell=A value=100 {START}000000000".encode(),
        SimpleNamespace(value=b'{"value": 100}', key=b"A", timestamp=START * 1000),
        SimpleNamespace(
            value=lambda: b'{"value": 100}', key=lambda: b"A", timestamp=lambda: (1, START * 1000)
        ),
    ],
)
def test_a_sample_may_come_in_any_form(sample):
    (forecast,) = Stream().push(sample).forecasts.to_dicts()
    assert (forecast["station"], forecast["observed"]) == ("A", 100)
    assert forecast["time"].timestamp() == START + 180


@pytest.mark.parametrize("form", [list, lambda rows: pl.DataFrame(rows, strict=False)])
def test_a_bad_sample_is_counted_and_warns_once(form):
    stream = Stream()
    with pytest.warns(UserWarning, match="bad_value") as warned:  # noqa: PT031
        first = stream.push(form([message(0), message(1, value="many")]))
        second = stream.push(form([message(2, value="few")]))
    assert (len(warned), len(first.forecasts), len(second.forecasts)) == (1, 1, 0)
    assert stream.rejected == {"bad_value": 2}


def test_the_first_tables_columns_stand_for_later_ones():
    table = pl.DataFrame(
        [{"t": START + 180 * n, "where": s, "y": n + ord(s)} for n in range(9) for s in "AB"]
    )
    stream = Stream()
    stream.push(table[:-1])
    assert stream.push(table[-1]).forecasts["station"].to_list() == ["B"]
    assert stream.explain("B", "y").window[-1] == 8 + ord("B")
    assert stream.explain("C", "y") is None


def test_the_step_is_that_of_the_first_push_or_else_it_is_asked_for():
    messages = [message(slot, step=900) for slot in range(8)]
    assert Stream().push(messages).forecasts["time"][-1].timestamp() == START + 8 * 900
    with pytest.raises(InputError, match="every 15m"):
        list(map(Stream().push, messages))
    assert [len(each.forecasts) for each in map(Stream(step="15m").push, messages)] == [1] * 8


def test_pandas_is_not_needed():
    script = (
        "import sys; sys.modules['pandas'] = None; from gafcast.daemon import Stream;"
        f"print(len(Stream().push({message(0)}).forecasts))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1"


def test_a_row_of_pandas_and_a_buffer_are_each_one_sample():
    times = pd.date_range("2026-03-01", periods=3, freq="3min")
    frame, stream = pd.DataFrame({"cell": "A", "time": times, "down": [4, 5, 6]}), Stream()
    rows = pd.concat([stream.push(row).forecasts for _, row in frame.iterrows()])
    assert rows[[*ORDER[:2], "observed"]].to_numpy().tolist() == [
        ["A", "down", n] for n in (4, 5, 6)
    ]
    assert stream.push(bytearray(b'{"station": "B", "value": 1}')).forecasts.height == 1
