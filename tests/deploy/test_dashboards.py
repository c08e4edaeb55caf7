"""The dashboards, on a real Prometheus: one that scrapes `gafcast run`, and one backfilled."""

import itertools
import json
import math
import re
import time
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import polars as pl
import pytest
import yaml
from confluent_kafka import Producer

from deploy.grafana import generate
from deploy.local_kafka import HOST
from gafcast.daemon.simulator import START, simulate
from gafcast.daemon.stream.topics import ordered_topics, output_topics
from gafcast.models.runtime.durations import DAY
from tests.commands import gafcast
from tests.deploy.grafana import Viewer, api, load
from tests.deploy.programs import DEPLOY, program, run, server
from tests.kafka_rig import QUIET, Daemon, Topic, client_options, until

DARK = 'Sants `L1` (a.b) [2]+\\E",x="y"} $job\n\ufffd'  # in an outage at the end
QUIET_ONE = "O'Neil <b>&x=1#|/ é, {y}"  # silent at the end
TWIN = DARK.replace(".", "X")  # what a pattern for DARK would match too, if its dot were bare
STATIONS = [DARK, QUIET_ONE, TWIN, "0042", "plain"]
KPI, NORTH = "pm.`users` [[job]]", "`north` (a+b)"
REGIONS = {DARK: NORTH, QUIET_ONE: "south", TWIN: "south", "0042": "east"}
STEP, DAYS = 900_000, 10  # few samples, but enough days for drift to have a baseline
OPTIONS = ("--step", "15m", "--window", "48", "--warnings-per-week", "0.01")
OPTIONS += ("--ahead", "15m,6h", "--limit", f"{KPI}>1e9")
SHADOW_PANELS = {"Verdict", "The shadow's error"}  # a backfill has nothing for these


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    end = START + DAYS * DAY - STEP
    samples = simulate(len(STATIONS), DAYS, 1, False, kpis=["users"], step=STEP)
    names = dict(zip(samples["station"].unique().sort(), STATIONS, strict=True))
    station, lately = pl.col("station"), pl.col("time").dt.epoch("ms") > end - 12 * STEP
    samples = (
        samples.with_columns(station.replace(names), kpi=pl.lit(KPI))
        .with_columns(value=pl.when(lately, station == DARK).then(0).otherwise("value"))
        .remove(lately, station == QUIET_ONE)
    )
    inventory = tmp_path_factory.mktemp("fleet") / "inventory.csv"
    columns = {"station": list(REGIONS), "region": list(REGIONS.values()), "site": "s"}
    pl.DataFrame(columns).write_csv(inventory)
    return SimpleNamespace(samples=samples, inventory=inventory, end=end // 1000)


@pytest.fixture(scope="module")
def live(fleet, tmp_path_factory):
    """On librdkafka's mock cluster: the broker is not what is being tested here."""
    executable, folder = program("prometheus"), tmp_path_factory.mktemp("live")
    host = Producer({"test.mock.num.brokers": 1, **QUIET})
    (node,) = host.list_topics(timeout=30).brokers.values()
    with Topic(f"{node.host}:{node.port}", None) as topic:
        for name in output_topics(topic.name) + ordered_topics(topic.name):
            topic.create(name, None)
        topic.send_frame(fleet.samples, partition=0)
        options = [*OPTIONS, "--inventory", fleet.inventory, "--snapshot-every", "1s"]
        options += ["--shadow", "online"]
        options += client_options(["api_version=2.3"])
        with Daemon(topic, folder / "state", *options) as daemon:
            daemon.drain(180)
            daemon.until(lambda: daemon.metric("gafcast_last_snapshot_timestamp_seconds"), "state")
            rules = (DEPLOY / "prometheus/gafcast.rules.yml").read_text()
            (folder / "rules.yml").write_text(rules.replace("interval: 1m", "interval: 1s"))
            shipped = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
            target = {"targets": [f"{HOST}:{daemon.port}"], "labels": {"region": "dc-1"}}
            job = shipped["scrape_configs"][0] | {"static_configs": [target]}
            config = {"global": {"scrape_interval": "1s"}, "rule_files": ["rules.yml"]}
            (folder / "config.yml").write_text(json.dumps(config | {"scrape_configs": [job]}))
            flags = "--config.file=config.yml", "--storage.tsdb.path=data"
            with server(executable, folder, *flags) as prometheus:
                query = "count_over_time(gafcast_samples_total[5m]) > 3"
                until(lambda: api(prometheus, "query", query=query)["result"], "four scrapes")
                now = int(time.time())
                viewer = partial(Viewer, prometheus, start=now - 60, end=now)
                yield SimpleNamespace(view=viewer, daemon=daemon, prometheus=prometheus)


@pytest.fixture(scope="module")
def backfilled(fleet, tmp_path_factory):
    executable, folder = program("prometheus"), tmp_path_factory.mktemp("backfilled")
    fleet.samples.write_parquet(trace := folder / "trace.parquet")
    options = "--no-report", "--openmetrics", "--inventory", fleet.inventory
    gafcast("replay", trace, "--out", folder / "out", *OPTIONS, *options)
    command = "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=720h"
    run("promtool", *command, folder / "out/metrics.om", folder / "data")
    (folder / "config.yml").touch()
    flags = "--config.file=config.yml", "--storage.tsdb.path=data"
    with server(executable, folder, *flags) as prometheus:
        viewer = partial(Viewer, prometheus, start=fleet.end - 200 * 900, end=fleet.end)
        yield SimpleNamespace(view=viewer)


@pytest.fixture(params=["live", "backfilled"])
def view(request):
    return request.getfixturevalue(request.param).view


def assert_every_panel_has_data(viewer, but=()):
    assert {name for name, found in viewer.options.items() if not found} <= {"job"}  # in a backfill
    for panel in viewer.board["panels"]:
        fields = set()
        for target in panel.get("targets", ()) if panel["title"] not in but else ():
            found = viewer.ask(target)
            assert found, f"{panel['title']}: {viewer.fill(target['expr'])}"
            for series in found:
                values = series.get("values") or [series["value"]]
                assert all(math.isfinite(float(value)) for _, value in values), panel["title"]
                named = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
                assert set(named) <= series["metric"].keys(), panel["title"]
                fields |= series["metric"].keys()
        if panel["type"] == "table":
            assert fields | {"Value"} == set(panel["transformations"][0]["options"]["indexByName"])


def test_the_committed_json_is_what_the_code_generates():
    committed = {path.name: path.read_text("utf-8") for path in generate.FOLDER.iterdir()}
    assert committed == generate.dashboards(), "run: python -m deploy.grafana.generate"


@pytest.mark.parametrize("name", ["fleet", "station", "daemon"])
def test_panels_fill_the_grid_and_all_use_the_chosen_data_source(name):
    panels = load(name)["panels"]
    cells = [
        cell
        for at in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"])
        )
    ]
    height = max(y for _, y in cells) + 1
    assert sorted(cells) == list(itertools.product(range(24), range(height)))
    assert len({panel["id"] for panel in panels}) == len(panels)
    users = [user for p in panels if p["type"] != "row" for user in (p, *p["targets"])]
    assert {user["datasource"]["uid"] for user in users} == {"${datasource}"}
    current = load(name)["templating"]["list"][0]["current"]
    assert (current["text"], current["value"]) == ("default", "default")


def test_promtool_finds_no_fault_in_the_daemons_metrics(live):
    text = live.daemon.get("/metrics")
    assert "gafcast_correlation_drift{" in text
    assert run("promtool", "check", "metrics", input=text) == ""


def test_every_query_of_the_daemon_dashboard_returns_data(live):
    assert_every_panel_has_data(live.view("daemon"))


def test_every_query_of_the_fleet_dashboard_returns_data(live, backfilled):
    assert_every_panel_has_data(live.view("fleet"))
    assert_every_panel_has_data(backfilled.view("fleet"), but=SHADOW_PANELS)


def test_a_forecast_ahead_is_drawn_at_the_time_that_it_is_for(backfilled):
    viewer = backfilled.view("station", station="0042", ahead="6h")
    (drawn,) = viewer.ask(viewer.panel("Forecast ahead")["targets"][1])
    query, (at, value) = 'gafcast_ahead{station="0042", ahead="6h"}', drawn["values"][-1]
    (made,) = api(viewer.prometheus, "query", query=query, time=at - 6 * 3600)["result"]
    assert value == made["value"][1]


def test_a_problem_is_listed_in_its_own_region_and_links_to_its_page(live):
    def scopes(region):
        return {row["scope"] for row in live.view("fleet", region=[region]).rows("Open problems")}

    assert f"station={DARK}" in scopes(NORTH) - scopes("south")
    viewer = live.view("fleet")
    (row,) = (row for row in viewer.rows("Open problems") if row["severity"] == "critical")
    found = json.loads(evidence(viewer.link("Open problems", "id", row)))
    assert found["problem"]["scope"] == {"station": DARK}


def test_every_query_of_the_station_dashboard_returns_data(view):
    # A live forecast ahead is for a time after the few seconds that have been scraped.
    assert_every_panel_has_data(view("station", station=DARK), but={"Forecast ahead"})
    critical, warning = load("station")["annotations"]["list"]
    for station, annotation, kind in ((DARK, critical, "outage"), (QUIET_ONE, warning, "silent")):
        found = view("station", station=station).ask(annotation)
        assert kind in {series["metric"]["kind"] for series in found}


@pytest.mark.parametrize("station", [DARK, TWIN, "0042"])
def test_a_station_shows_its_own_sample_whatever_its_name(view, fleet, station):
    viewer = view("station", station=station)
    assert sorted(viewer.options["station"]) == sorted(STATIONS)
    (newest,) = viewer.ask(viewer.panel("Newest sample")["targets"][0])
    assert float(newest["value"][1]) == fleet.samples.filter(station=station)["value"][-1]


def test_regions_filter_the_fleet_and_all_includes_stations_without_one(view):
    def stations(**chosen):
        return {row["station"] for row in view("fleet", **chosen).rows("Worst forecast")}

    assert stations() == set(STATIONS) - {QUIET_ONE}
    assert stations(region=[NORTH], kpi=[KPI]) == {DARK}
    assert stations(region=[NORTH, "east"]) == {DARK, "0042"}


@pytest.mark.parametrize(("station", "kind"), [(DARK, "outage"), (QUIET_ONE, "silent")])
def test_an_incidents_links_lead_to_its_station_and_its_evidence(live, station, kind):
    viewer = live.view("fleet")
    rows = viewer.rows("Open incidents")
    (row,) = (row for row in rows if (row["station"], row["kind"]) == (station, kind))
    assert evidence(viewer.link("Open incidents", "id", row)).count(kind)

    url = urlsplit(viewer.link("Open incidents", "station", row))
    asked = {name: value for name, (value,) in parse_qs(url.query).items()}
    there = live.view("station", station=station, kpi=KPI)
    assert url.path == f"/d/{there.board['uid']}"
    assert [asked["var-station"], asked["var-kpi"]] == there.values["station"] + there.values["kpi"]

    page = urlsplit(there.fill(there.board["links"][-1]["url"]))
    assert page.netloc == f"{HOST}:{live.daemon.port}"
    latest = json.loads(live.daemon.get(f"/api/series?{page.query}"))["latest"]
    assert (latest["station"], latest["kpi"]) == (station, KPI)


def test_the_rules_run_on_real_metrics_and_an_alert_links_to_its_evidence(live):
    def critical():
        alerts = api(live.prometheus, "alerts")["alerts"]
        wanted = {"alertname": "GafcastProblem", "severity": "critical"}.items()
        return [alert for alert in alerts if alert["labels"].items() >= wanted]

    (alert,) = until(critical, "the outage's alert", 60)
    assert (alert["labels"]["scope"], alert["labels"]["region"]) == (f"station={DARK}", NORTH)
    assert "outage" in evidence(alert["annotations"]["page"])

    (group,) = api(live.prometheus, "rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    exported = api(live.prometheus, "label/__name__/values")
    used = re.findall(
        r"\b(?:gafcast|process)[_:][\w:]+", json.dumps([r["query"] for r in group["rules"]])
    )
    assert set(used) <= set(exported)


def evidence(link):
    """What the page fetches when it is opened at this link."""
    page, kind, name = re.fullmatch(r"(.+)/\?(event|problem)=(\w+)", link).groups()
    return httpx.get(f"{page}/api/{kind}s/{name}", trust_env=False).raise_for_status().text
