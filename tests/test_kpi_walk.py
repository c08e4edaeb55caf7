"""The commands of docs/kpis.md."""

import json
import shlex
from pathlib import Path

import polars as pl
import pytest

from tests.commands import gafcast
from tests.manual import ROOT, blocks

PAGE = ROOT / "docs/kpis.md"


def test_the_walk_through_ran_kpis(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*blocks(PAGE, "python"), {})
    Path("gafcast.toml").write_text(*blocks(PAGE, "toml"))
    plain, configured, explain = map(shlex.split, "".join(blocks(PAGE, "sh")).splitlines())

    assert blocks(PAGE, "text")[0] in gafcast(*plain[1:], "--no-report").stdout
    gafcast(*configured[1:])
    events = pl.read_ndjson("results/events.jsonl", infer_schema_length=None)
    crossed = events.filter(kind="limit").select("kpi", "severity").unique().rows()
    assert sorted(crossed) == [("drop_rate", "warning"), ("setup_success", "critical")]

    explained = json.loads(gafcast(*explain[1:], "--json").stdout)
    at = pl.col("time").dt.to_string("%F %R") == explain[-1]
    made = pl.read_parquet("results/forecasts.parquet").filter(at, station=explain[-5])
    actual = dict(made.select("kpi", "actual").iter_rows())
    assert explained["actual"] == actual["per_user"] == actual["downlink"] / actual["users"]
    assert explained["forecast"] == pytest.approx(made.filter(kpi="per_user")["forecast"].item())
