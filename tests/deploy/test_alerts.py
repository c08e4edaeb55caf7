import re

import yaml

from tests.deploy.programs import DEPLOY, program, run, server
from tests.kafka_rig import until

FOLDER = DEPLOY / "prometheus"
(GROUP,) = yaml.safe_load((FOLDER / "gafcast.rules.yml").read_text())["groups"]
ALERTS = [rule for rule in GROUP["rules"] if "alert" in rule]


def test_the_rules_pass_their_promtool_tests():
    run("promtool", "check", "config", FOLDER / "prometheus.yml")
    run("promtool", "test", "rules", FOLDER / "gafcast.test.yml")


def test_every_alert_waits_has_a_runbook_entry_and_is_seen_firing_in_a_test():
    runbooks = (DEPLOY.parent / "docs/runbooks.md").read_text("utf-8")
    cases = yaml.safe_load((FOLDER / "gafcast.test.yml").read_text())["tests"]
    fired = {t["alertname"] for case in cases for t in case["alert_rule_test"] if "exp_alerts" in t}
    names = {alert["alert"] for alert in ALERTS}
    assert names == fired == set(re.findall(r"(?m)^### (\w+)$", runbooks))
    for alert in ALERTS:
        assert alert["for"]
        assert alert["annotations"]["runbook"] == f"docs/runbooks.md#{alert['alert'].lower()}"


def test_alertmanager_makes_one_page_of_a_problem_as_it_widens_and_worsens(tmp_path):
    def alert(name, severity="critical", **labels):
        return {"labels": {"alertname": name, "job": "gafcast", "severity": severity, **labels}}

    def groups():
        found = client.get("/api/v2/alerts/groups", params={"inhibited": "false"}).json()
        return sorted(
            (g["receiver"]["name"], g["labels"].get("id", ""), len(g["alerts"])) for g in found
        )

    executable = program("alertmanager", "prometheus-alertmanager")
    flags = f"--config.file={FOLDER / 'alertmanager.yml'}", "--storage.path=data"
    with server(executable, tmp_path, *flags, "--cluster.listen-address=") as client:
        alerts = [
            alert("GafcastProblem", id="1", scope="site=S1", region="north"),
            alert("GafcastProblem", id="1", scope="hub=H1", region="north"),
            alert("GafcastProblem", "warning", id="2", scope="hub=H2"),
            alert("GafcastDrift", "warning", station="A", kpi="up"),
            alert("GafcastDrift", "warning", station="B", kpi="up"),
        ]
        client.post("/api/v2/alerts", json=alerts).raise_for_status()
        first = [("on-call-north", "1", 2), ("tickets", "", 1), ("tickets", "", 2)]
        until(lambda: groups() == first, "a page and two tickets", 10)

        worse = alert("GafcastProblem", id="2", scope="hub=H2")
        client.post("/api/v2/alerts", json=[worse]).raise_for_status()
        then = [("on-call", "2", 1), ("on-call-north", "1", 2), ("tickets", "", 2)]
        until(lambda: groups() == then, "a page in place of a ticket", 10)
