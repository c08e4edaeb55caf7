import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from resource import RLIMIT_FSIZE, getrlimit, setrlimit
from threading import Timer

import httpx
import numpy as np
import polars as pl
import pytest

from gafcast import InputError
from gafcast.daemon import replay
from gafcast.daemon.playback import player
from gafcast.daemon.playback.actuals import ActualsJoiner
from tests.commands import gafcast
from tests.streams import trace_of, traffic

FIELDS = [
    "station",
    "kpi",
    "time",
    "observed",
    "forecast",
    "lower",
    "upper",
    "actual",
    "kpi_kind",
    "model",
    "model_version",
    "status",
    "strength",
    "shift",
    "focus",
    "score",
    "top_lags",
    "top_attributions",
    "space",
]


@pytest.fixture
def fleet():
    broken = traffic(1700, 2)
    broken[1500:1540] = 0
    return trace_of({"A": traffic(1700, 1), "B": broken})


def test_files_of_every_format_and_data_frames_give_the_same_results(fleet, tmp_path):
    fleet.write_parquet(tmp_path / "t.parquet")
    fleet.write_csv(tmp_path / "t.csv")
    fleet.write_ndjson(tmp_path / "t.jsonl")
    forecasts, events, summary = replay(fleet)
    assert forecasts.columns == FIELDS
    for name in ("t.parquet", "t.csv", "t.jsonl"):
        other = replay(tmp_path / name)
        assert other.forecasts.equals(forecasts)
        assert other.events.equals(events)
        assert other.summary == summary


def test_the_command_writes_what_the_function_returns(fleet, tmp_path):
    fleet.write_csv(tmp_path / "t.csv")
    printed = gafcast("replay", tmp_path / "t.csv", "--out", out := tmp_path / "out").stdout
    forecasts, events, summary = replay(fleet)
    assert {path.name for path in out.iterdir()} == {
        "forecasts.parquet",
        "problems.jsonl",
        "events.jsonl",
        "summary.json",
        "report.html",
    }
    assert pl.read_parquet(out / "forecasts.parquet").equals(forecasts)
    assert json.loads((out / "summary.json").read_text()) == summary
    assert pl.read_ndjson(out / "events.jsonl")["id"].equals(events["id"])
    outage = events.filter(kind="outage").select("station", "state", "reason")
    assert outage.rows() == [("B", "open", None), ("B", "close", "recovered")]
    assert "than repeating the last value" in printed


@pytest.mark.parametrize("batch", [1, 7, 10_000])
def test_actual_is_the_sample_later_seen_at_that_time_or_null(batch, monkeypatch):
    monkeypatch.setattr(player, "BATCH_SAMPLES", (batch, batch))
    gappy = traffic(40)
    gappy[[5, 20, 21]] = np.nan
    trace = pl.concat(
        [trace_of({"A": gappy, "B": traffic(9)}), trace_of({"C": traffic(8)}, every=5)]
    )
    forecasts = replay(trace).forecasts
    joined = forecasts.join(trace.fill_nan(None), on=["station", "time"], how="left")
    assert len(forecasts) == 37 + 9 + 8
    assert joined["actual"].equals(joined["value"], check_names=False)
    assert joined["actual"].null_count() == 2 + 3


def test_every_value_is_counted_once_and_the_summary_agrees_with_the_forecasts(tmp_path):
    lines = trace_of({"A": traffic(50)}).write_csv().splitlines()
    repeat, conflict = lines[3], lines[4].rpartition(",")[0] + ",1"
    lines[9] = lines[9].rpartition(",")[0] + ","
    (tmp_path / "t.csv").write_text("\n".join([*lines, repeat, conflict]))
    forecasts, _, summary = replay(tmp_path / "t.csv")
    assert (summary["samples"], summary["series"]) == (49, 1)
    assert summary["rejected"] == {"conflict": 1, "duplicate": 1, "missing": 1}
    (accuracy,), actual = summary["accuracy"], pl.col("actual")
    expected = forecasts.select(
        mae=(actual - pl.col("forecast")).abs().mean(),
        last_value_mae=(actual - pl.col("observed")).abs().mean(),
        coverage=actual.is_between("lower", "upper").mean(),
    ).row(0, named=True)
    assert {name: accuracy[name] for name in expected} == pytest.approx(expected)


def test_station_names_stay_text_in_a_spreadsheet(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "-2", "0042", "1E5", "3/4", "MAR1", "12345678901234567"]
    plain = ["42", "BCN-0042", 'Gràcia, "7"']
    trace_of(dict.fromkeys(risky + plain, traffic(10))).write_parquet(tmp_path / "t.parquet")
    options = "--format", "csv", "--no-report", "--window", 8, "--quantiles", 0.5
    gafcast("replay", tmp_path / "t.parquet", "--out", tmp_path / "out", *options)
    with (tmp_path / "out/forecasts.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["station"] for row in rows} == {f"'{name}" for name in risky} | set(plain)
    assert (rows[0]["top_lags"], len(json.loads(rows[-1]["top_lags"]))) == ("", 3)
    assert list(json.loads(rows[0]["quantiles"])) == ["0.5"]
    assert rows[0]["time"] == "2026-09-21T14:18:00Z"


def test_a_failed_replay_leaves_the_earlier_results_whole(fleet, tmp_path, monkeypatch):
    fleet.write_csv(tmp_path / "t.csv")
    out = tmp_path / "out"
    command = "replay", tmp_path / "t.csv", "--out", out, "--no-report"
    gafcast(*command)
    before = {path: path.read_bytes() for path in out.iterdir()}

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(player.Player, "summary", interrupt)
    gafcast(*command, "--window", 20, status=1)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_ctrl_c_just_as_a_step_is_handed_to_the_writer_ends_the_replay(fleet, monkeypatch):
    put, stuck = ActualsJoiner._put, []

    def put_and_interrupt(self, step):
        put(self, step)
        if step and len(step[1]):
            rescue.args = (self,)
            rescue.start()
            raise KeyboardInterrupt

    rescue = Timer(10, lambda actuals: (stuck.append(True), actuals._idle_core.release()))
    monkeypatch.setattr(ActualsJoiner, "_put", put_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        replay(fleet)
    rescue.cancel()
    assert not stuck


@pytest.mark.parametrize("options", [[], ["--no-report"], ["--no-report", "--format", "csv"]])
def test_running_out_of_room_gives_one_message_and_leaves_no_draft(fleet, tmp_path, options):
    fleet.write_csv(tmp_path / "t.csv")
    command = "replay", tmp_path / "t.csv", "--out", tmp_path / "out", *options
    gafcast(*command)  # so that nothing is left to compile
    before, limits = set((tmp_path / "out").iterdir()), getrlimit(RLIMIT_FSIZE)
    setrlimit(RLIMIT_FSIZE, (2000, limits[1]))
    try:
        printed = gafcast(*command, status=1).stderr
    finally:
        setrlimit(RLIMIT_FSIZE, limits)
    assert re.search("No room to write .*: File too large", printed)
    assert set((tmp_path / "out").iterdir()) == before


def test_an_input_is_never_overwritten(fleet, tmp_path):
    fleet.write_parquet(path := tmp_path / "forecasts.parquet")
    assert "Choose another" in gafcast("replay", path, "--out", tmp_path, status=2).stderr
    assert pl.read_parquet(path).equals(fleet)


def test_speed_paces_the_replay_and_changes_no_forecast(tmp_path):
    (trace := trace_of({"A": traffic(11)})).write_csv(tmp_path / "t.csv")
    expected, began = replay(trace).forecasts, time.monotonic()
    gafcast("replay", tmp_path / "t.csv", "--out", tmp_path / "out", "--no-report", "--speed", 3600)
    assert time.monotonic() - began > 0.45  # 30 minutes, 3,600 times faster
    assert pl.read_parquet(tmp_path / "out/forecasts.parquet").equals(expected)


def test_a_wrong_option_in_python_is_named(fleet):
    with pytest.raises(InputError, match="--windw: no such option"):
        replay(fleet, windw=30)


def test_a_trace_with_no_events_gives_an_empty_frame_with_their_columns():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    events = replay(
        pl.DataFrame({"time": [start, start + timedelta(hours=1)], "load": [1, 2]})
    ).events
    assert events.is_empty()
    assert {"id", "kind", "state", "since", "summary"} <= set(events.columns)


def test_the_demo_flags_every_kind_of_incident(tmp_path):
    printed = gafcast("demo", "--out", tmp_path, "--no-report").stdout
    kinds = set(pl.read_ndjson(tmp_path / "events.jsonl", schema={"kind": pl.String})["kind"])
    assert kinds == {"outage", "drop", "surge", "spike", "silent", "shift", "drift"}
    assert "Outage at SIM-" in printed
    assert "critical  Outage in hub H3" in printed
    assert "critical  Sleeping cell at SIM-0020" in printed
    assert "For the live page, run: gafcast replay" in printed


def as_in_a_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_stays_up_with_the_replays_counts_until_it_is_stopped(tmp_path, stop):
    text = trace_of({"Gràcia": traffic(50)}).write_csv() + "never,Gràcia,1\n"
    (tmp_path / "t.csv").write_text(text, "utf-8")
    options = "--out", "out", "--no-report", "--serve", "--listen", "127.0.0.1:0"
    command = [sys.executable, "-m", "gafcast.daemon", "replay", "t.csv", *options]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=ascii_only, stdout=subprocess.PIPE, preexec_fn=as_in_a_terminal
    ) as replaying:
        try:
            last = next(line for line in replaying.stdout if b"Still serving" in line).decode()
            metrics = httpx.get(
                re.search(r"http://[\d.]+:\d+", last)[0] + "/metrics", trust_env=False
            )
        finally:
            replaying.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                replaying.wait(30)
            replaying.kill()
    assert replaying.returncode == 0
    assert re.search(r"^gafcast_samples_total 50\b", metrics.text, re.M)
    assert re.search(r'^gafcast_rejected_total\{reason="bad_time"\} 1\b', metrics.text, re.M)
    assert 'gafcast_forecast{station="Gràcia",kpi="value"}' in metrics.text


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_replay_that_is_stopped_fails_and_leaves_only_the_earlier_results(tmp_path, stop):
    trace_of({"A": traffic(3000)}).write_csv(tmp_path / "t.csv")
    (out := tmp_path / "out").mkdir()
    (out / "summary.json").write_text("earlier")
    options = "--out=out", "--speed=300"
    command = [sys.executable, "-m", "gafcast.daemon", "replay", "t.csv", *options]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=as_in_a_terminal) as replaying:
        try:
            while replaying.poll() is None and not any(out.glob(".unfinished-*/forecasts.*")):
                time.sleep(0.05)
            replaying.send_signal(stop)
            assert replaying.wait(120) == 1
        finally:
            replaying.kill()
    assert {path.name: path.read_text() for path in out.iterdir()} == {"summary.json": "earlier"}


def test_a_step_that_most_series_do_not_keep_is_refused():
    with pytest.raises(InputError, match="come every 15m, but --step is 3m"):
        replay(trace_of({"A": traffic(50)}, every=5), step="3m")


def test_the_first_run_after_an_install_gives_the_same_bits_as_the_next(fleet, tmp_path):
    fleet.write_parquet(tmp_path / "t.parquet")
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [
        sys.executable,
        "-m",
        "gafcast.daemon",
        "replay",
        "t.parquet",
        "--no-report",
        "--out",
    ]
    first, second = (
        subprocess.run(
            [*command, out], cwd=tmp_path, env=empty_cache, capture_output=True, check=True
        )
        for out in ("first", "second")
    )
    assert (b"Compiling" in first.stderr, b"Compiling" in second.stderr) == (True, False)
    frames = [pl.read_parquet(tmp_path / out / "forecasts.parquet") for out in ("first", "second")]
    assert frames[0].equals(frames[1])


def test_words_are_plain_text_in_the_parquet_file_and_from_python(tmp_path):
    (trace := trace_of({"A": traffic(9)})).write_parquet(tmp_path / "in.parquet")
    gafcast("replay", tmp_path / "in.parquet", "--out", tmp_path / "out", "--no-report")
    for forecasts in (pl.read_parquet(tmp_path / "out/forecasts.parquet"), replay(trace).forecasts):
        words = forecasts.select("model", "status", "space")
        assert (words.dtypes, words.row(0)) == (
            [pl.String] * 3,
            ("online", "warming", "asinh(x/s)"),
        )
