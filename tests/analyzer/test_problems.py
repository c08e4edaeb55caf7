"""Grouping, scope and severity, from incidents alone."""

import pytest
from msgspec.structs import replace

from gafcast.analyzer.problems.cases import PooledLoss
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.grouping import Grouping
from gafcast.analyzer.problems.kpis import role_of
from gafcast.analyzer.problems.tickets import describe
from gafcast.analyzer.problems.topology import Topology
from tests.streams import START, STEP

FIRST = START // STEP
# 2 regions of 5 hubs of 4 sites of 3 cells, and a vendor that cuts across them.
INVENTORY = {
    f"C{n}": {
        "site": f"S{n // 3}",
        "hub": f"H{n // 12}",
        "region": f"R{n // 60}",
        "vendor": "AB"[n % 5 == 0],
    }
    for n in range(120)
}


def cells(label, value):
    return [station for station, labels in INVENTORY.items() if labels[label] == value]


class Desk:
    def __init__(self, inventory=INVENTORY, kpis=("downlink", "users")):
        topology = Topology(inventory)
        for station in INVENTORY:
            for kpi in kpis:
                topology.add(station, kpi)
        self.grouping, self.kpis, self.told = Grouping(topology, STEP), kpis, []

    def tell(self, slot, *events):
        updates = self.grouping.judge(FIRST + slot, [event for some in events for event in some])
        self.told += [update.problem for update in updates]
        return updates

    def events(self, slot, stations, kind="outage", state="open", kpis=None, since=None, **more):
        fields = {
            "severity": {"outage": "critical", "shift": "info"}.get(kind, "warning"),
            "reason": "recovered" if state == "close" else None,
            "expected": 100.0,
            "observed": {"drop": 50.0, "surge": 200.0}.get(kind, 0.0),
            "time": START + slot * STEP,
            "since": START + (slot - 1 if since is None else since) * STEP,
        }
        return [
            IncidentEvent(f"{station} {kpi} {kind}", station, kpi, kind, state, **fields | more)
            for station in stations
            for kpi in kpis or self.kpis
        ]

    def fail(self, slot, stations, **more):
        return self.tell(slot, self.events(slot, stations, **more))

    def scopes(self):
        latest = {problem.id: problem for problem in self.told}.values()
        return sorted((*problem.scope.values(), problem.stations) for problem in latest)


def test_a_hub_and_an_unrelated_cell_are_two_problems_and_the_summary_is_the_ticket():
    desk = Desk(kpis=("downlink", "users", "temperature"))
    updates = desk.fail(1, [*cells("hub", "H1"), "C40"], kpis=("downlink", "users"))
    assert desk.scopes() == [("C40", 1), ("H1", 12)]
    hub, incidents = next(update for update in updates if "hub" in update.problem.scope)
    assert (hub.severity, hub.of, hub.labels) == ("critical", 12, {"hub": "H1", "region": "R0"})
    assert len(incidents) == hub.incident_count == 24
    assert hub.summary == (
        "Outage in hub H1 since 2026-09-21 14:15 UTC: 12 of 12 stations affected, in downlink and "
        "users. Their downlink is 0 where about 1.2k was expected: 100% is lost, 1.2k a "
        "sample. Still normal: temperature."
    )


@pytest.mark.parametrize(
    ("failed", "scopes"),
    [
        (cells("vendor", "B"), [("B", 24)]),
        (cells("region", "R1")[::3] + cells("region", "R1")[1::3], [("R1", 40)]),
        (cells("hub", "H0") + cells("hub", "H3"), [("H0", 12), ("H3", 12)]),
        (cells("region", "R0")[:48], [("R0", 48)]),
        (["C1", "C31", "C77"], [("C1", 1), ("C31", 1), ("C77", 1)]),
        (list(INVENTORY), [(120,)]),
    ],
)
def test_the_scope_is_the_label_that_explains_the_stations(failed, scopes):
    desk = Desk()
    desk.fail(1, failed)
    assert desk.scopes() == scopes


def test_with_no_inventory_stations_that_fail_together_group_and_a_warning_stays_out():
    desk = Desk({})
    desk.tell(1, desk.events(1, cells("hub", "H1")), desk.events(1, ["C90"], "drop"))
    assert sorted((p.stations, p.of) for p in desk.told) == [(1, 1), (12, 120)]


def test_an_outage_that_is_told_late_does_not_page_and_keeps_its_true_length():
    desk = Desk()
    desk.tell(50, desk.events(11, ["C1"]), desk.events(20, ["C1"], state="close", since=10))
    assert [(p.state, p.severity) for p in desk.told] == [("open", "warning"), ("close", "warning")]
    assert "ended after 30 min" in desk.told[-1].summary


def test_a_problem_keeps_its_id_as_it_widens_shrinks_and_closes():
    desk, hub = Desk(), cells("hub", "H2")
    for slot, stations in enumerate((hub[:1], hub[1:3], hub[3:]), 1):
        desk.fail(slot, stations)
    desk.fail(20, hub[:7], state="close")
    desk.fail(21, hub[7:], state="close")
    assert len({problem.id for problem in desk.told}) == 1
    assert [(p.state, *p.scope.values(), p.stations) for p in desk.told] == [
        ("open", "C24", 1),
        ("update", "S8", 3),
        ("update", "H2", 12),
        ("update", "H2", 12),
        ("close", "H2", 12),
    ]
    assert "7 of the stations are no longer affected" in desk.told[3].summary


def test_problems_that_prove_to_be_one_are_merged_into_the_wider():
    desk = Desk()
    desk.fail(1, [*cells("site", "S0"), "C50"])
    desk.fail(2, sorted(set(cells("region", "R0")) - {"C0", "C1", "C2", "C50"}))
    site, cell, region, merged = sorted(desk.told[:2], key=lambda p: -p.stations) + desk.told[2:]
    assert (region.id, region.scope) == (site.id, {"region": "R0"})
    assert (merged.id, merged.reason, merged.merged_into) == (cell.id, "merged", site.id)


def test_a_later_fault_next_door_is_another_problem():
    desk = Desk()
    desk.fail(1, ["C0"])
    desk.fail(30, ["C1"])
    assert desk.scopes() == [("C0", 1), ("C1", 1)]


MANY = ("L.Thrp.bits.DL", "avg_users", *(f"c{n}" for n in range(65)))


@pytest.mark.parametrize(
    ("kpis", "struck", "more", "severity"),
    [
        (MANY, ["c7"], {}, "warning"),
        (MANY, MANY[20:40], {}, "critical"),
        (MANY, MANY[:1], {}, "critical"),
        (MANY, ["c7"], {"kind": "drop", "severity": "critical", "volume": False}, "critical"),
        (["c7"], ["c7"], {}, "critical"),
    ],
)
def test_severity_weighs_a_kpi_against_the_rest_of_its_station(kpis, struck, more, severity):
    ((problem, _),) = Desk(kpis=kpis).fail(1, ["C0"], kpis=struck, **more)
    assert problem.severity == severity


def test_an_outage_pages_by_itself_at_a_station_with_an_old_warning():
    desk = Desk()
    desk.fail(1, ["C0"], kind="drop", kpis=["users"])
    ((problem, _),) = desk.fail(50, ["C0"], kpis=["downlink"])
    assert (problem.state, problem.severity) == ("open", "critical")


def test_an_outage_that_is_over_when_it_is_told_does_not_page():
    desk = Desk()
    desk.tell(9, desk.events(1, ["C0"]), desk.events(5, ["C0"], state="close"))
    assert [(p.state, p.severity) for p in desk.told] == [("open", "warning"), ("close", "warning")]


def test_neighbours_shifts_and_drifts_are_effects_and_do_not_hold_it_open():
    desk = Desk()
    desk.fail(1, ["C0"], kind="shift")
    desk.fail(2, ["C0"])
    desk.tell(4, desk.events(4, ["C1", "C2", "C100"], "surge", since=1))
    desk.fail(9, ["C0"], kind="drift", kpis=["users"])
    ((problem, incidents),) = desk.fail(20, ["C0"], state="close")
    assert desk.scopes() == [("C0", 1), ("C100", 1)]
    assert problem.state == "close"
    assert {one.kind for one in incidents if one.effect} == {"shift", "surge", "drift"}
    assert any("Traffic rose nearby, at C1 and C2." in told.summary for told in desk.told)
    assert not desk.fail(300, ["C0"], kind="drift", kpis=["downlink"], since=10)
    assert desk.fail(300, ["C9"], kind="drift", kpis=["downlink"], since=10)


@pytest.mark.parametrize("sleeps", [False, True])
def test_a_warning_that_another_problem_took_in_still_pages_when_it_worsens(sleeps):
    desk, drop = Desk(), {"kind": "drop", "kpis": ["downlink"], "since": 49}
    desk.fail(1, cells("hub", "H0"), kind="drop", kpis=["users"])
    assert not [told for told, _ in desk.fail(50, ["C0"], **drop) if told.state == "open"]
    worse = [] if sleeps else desk.events(70, ["C0"], state="update", severity="critical", **drop)
    updates = desk.grouping.judge(FIRST + 70, worse, [("C0", "downlink")] * sleeps)
    assert [(p.scope, p.severity) for p, _ in updates] == [({"station": "C0"}, "critical")]


@pytest.mark.parametrize(("count", "scopes"), [(1, [("C0", 1), ("H0", 12)]), (12, [("H0", 12)])])
def test_a_cell_that_fails_long_into_its_hubs_warning_pages_by_itself(count, scopes):
    desk, hub = Desk(), cells("hub", "H0")
    desk.fail(1, hub, kind="drop")
    worse = desk.fail(70, hub[:count], kind="drop", state="update", severity="critical", since=0)
    assert desk.scopes() == scopes
    assert [p.stations for p, _ in worse if p.severity == "critical"] == [count]


def test_describing_a_problem_does_not_change_how_it_ends():
    desk = Desk()
    desk.fail(1, ["C0"], kind="drop")
    desk.fail(5, ["C0"], kind="drop", state="close", kpis=["downlink"])
    describe(desk.grouping.book, *desk.grouping.book.cases.values(), START)
    ((closed, _),) = desk.fail(9, ["C0"], kind="drop", state="close", kpis=["users"])
    assert "Its downlink is 50" in closed.summary


def test_a_cell_that_was_already_low_joins_its_hubs_outage():
    desk, hub = Desk(), cells("hub", "H0")
    low = desk.events(1, hub[:1], "drop", observed=20.0)
    desk.tell(1, low)
    out = desk.events(70, hub[:1], state="update", since=0)
    same = [replace(event, id=old.id) for event, old in zip(out, low, strict=True)]
    desk.tell(70, same, desk.events(70, hub[1:]))
    assert desk.scopes() == [("H0", 12)]


def test_a_repeated_event_changes_nothing():
    desk = Desk()
    opened, closed = desk.events(1, ["C0"]), desk.events(5, ["C0"], state="close")
    assert [bool(desk.tell(*told)) for told in [(1, opened), (2, opened), (5, closed)]] == [1, 0, 1]
    assert not desk.tell(6, opened, closed)


def test_minor_counters_that_come_and_go_are_one_ticket():
    desk = Desk(kpis=MANY)
    for slot, kpi in ((1, "c1"), (8, "c2")):
        desk.fail(slot, ["C0"], kind="drop", kpis=[kpi])
        desk.fail(slot + 3, ["C0"], kind="drop", kpis=[kpi], state="close")
    desk.tell(99)
    assert [problem.state for problem in desk.told] == ["open", "update", "close"]
    assert desk.told[-1].time.timestamp() * 1000 == START + 20 * STEP


def test_a_pooled_loss_ends_though_its_pool_is_never_judged_again():
    desk, loss = Desk(), PooledLoss(("hub", "H1"), "downlink", START, 0.25, 1e9, 12)
    ((opened, _),) = desk.grouping.judge(FIRST + 2, [], losses=[loss])
    assert not desk.tell(400)
    ((closed, _),) = desk.tell(5000)
    assert (closed.id, closed.reason, (closed.time - opened.time).days) == (
        opened.id,
        "new_normal",
        1,
    )


def test_roles_are_read_from_vendors_names():
    roles = {
        "traffic": ["L.Thrp.bits.DL", "pmPdcpVolDlDrb", "ifHCInOctets", "DRB.UEThpDl"],
        "users": ["L.Traffic.User.Avg", "avg_active_users", "rnti_count"],
        "other": ["pdcp_ul_bits", "DL_PRB_util", "dl_packet_loss", "c07"],
    }
    assert {role: [k for k in kpis if role_of(k) == role] for role, kpis in roles.items()} == roles
