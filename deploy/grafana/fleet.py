"""The Fleet dashboard: what needs attention now, and whether the forecasts can be trusted."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table
from grafana_foundation_sdk.models.common import LineInterpolation, StackingMode

from deploy.grafana import panels
from deploy.grafana.panels import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    YELLOW,
    chart,
    figure,
    matching,
)

_JOB = matching("job")
_CHOSEN = matching("job", "kpi")
_STATIONS = f"topk by (station) (1, gafcast_station_info{{{matching('job', 'region', 'site')}}})"
# A problem that spans regions or sites has no such label, and is in each of them.
_PLACED = f"{_JOB}, region=~`${{region:pipe}}|`, site=~`${{site:pipe}}|`"
_SCORED = f"gafcast_fleet_scored_series{{{_CHOSEN}}}"
_WHOLE = "Over all series, whatever the region and site."
_KINDS = {
    "outage": RED,
    "drop": ORANGE,
    "surge": PURPLE,
    "limit": YELLOW,
    "silent": GREY,
    "drift": BLUE,
    "shift": GREEN,
}


def build() -> dashboard.Dashboard:
    built = (
        panels.board(
            "Fleet", "Open problems and incidents, the stations to look at, and accuracy.", "6h"
        )
        .with_variable(panels.any_of("region", "Region", f"gafcast_station_info{{{_JOB}}}"))
        .with_variable(
            panels.any_of("site", "Site", f"gafcast_station_info{{{matching('job', 'region')}}}")
        )
        .with_variable(panels.any_of("kpi", "KPI", f"gafcast_fleet_series{{{_JOB}}}"))
    )
    return panels.fill(built, [*_problems(), *_incidents(), *_stations(), *_accuracy(), *_shadow()])


def _problems() -> list[object]:
    info = f"max by (id, summary, page) (gafcast_problem_info{{{_PLACED}}})"
    since = f"max by (id) (gafcast_problem_since_timestamp_seconds{{{_JOB}}})"
    active = f"max by (id, scope, severity) (gafcast_problem_active{{{_JOB}}})"
    return [
        *(panel.span(3) for panel in _figures()),
        panels.listing(
            "Open problems",
            "One for each cause. Those wider than the chosen region or site are shown too.",
            f"1000 * {active} * on (id) group_left () {since} "
            f"* on (id) group_left (summary, page) topk by (id) (1, {info})",
            None,
            panels.PROBLEM_COLUMNS,
            ("severity", False),
            24,
            "No open problem",
        ).height(8),
    ]


def _figures() -> list[stat.Panel]:
    red, orange = {None: GREEN, 1.0: RED}, {None: GREEN, 1.0: ORANGE}
    unknown = "A dash means that no daemon is reporting them."
    return [
        figure(
            "Critical problems", f"These page. {unknown}", _open_problems("critical"), colours=red
        ),
        figure("Warning problems", unknown, _open_problems("warning"), colours=orange),
        figure("Critical incidents", unknown, _open("critical"), colours=red),
        figure("Warning incidents", unknown, _open("warning"), colours=orange),
        figure(
            "Series reporting",
            f"Series with a current value. {_WHOLE}",
            f"sum(gafcast_fleet_series{{{_CHOSEN}}})",
        ),
        figure(
            "Past the cap",
            "Series with no metrics of their own. The tables leave them out; the page has them.",
            f"sum(gafcast_series_left_out{{{_JOB}}})",
        ),
        figure(
            "Error against baseline",
            f"Under 100%, the model beats repeating the last value. {_WHOLE}",
            _relative_error(""),
            "percentunit",
            {None: GREEN, 1: ORANGE},
        ),
        figure(
            "Coverage",
            f"The share of samples within their 90% interval. {_WHOLE}",
            _coverage(""),
            "percentunit",
            {None: ORANGE, 0.85: GREEN, 0.97: ORANGE},
        ),
    ]


def _incidents() -> list[object]:
    def since(matchers: str) -> str:
        series = f'gafcast_event_since_timestamp_seconds{{{matchers}, severity!="info"}}'
        return f"1000 * max by (station, kpi, kind, severity, id, page) ({series})"

    of_stations = f"{since(_CHOSEN)} * on (station) group_left (region, site) {_STATIONS}"
    fleet_wide = since(f'{_JOB}, station="*"')
    return [
        "Incidents",
        panels.listing(
            "Open incidents",
            "A station opens its dashboard; an id opens the incident's evidence.",
            f"{of_stations} or {fleet_wide}",
            f"gafcast_event_since_timestamp_seconds{{{_JOB}}}",
            panels.INCIDENT_COLUMNS | {"region": {"noValue": "–"}, "site": {"noValue": "–"}},
            ("severity", False),
            24,
            "No open incident",
        ),
        chart(
            "Incidents by kind",
            f"Open at each time. {_WHOLE}",
            {"{{kind}}": f"sum by (kind) (gafcast_incidents{{{_JOB}}})"},
            looks={kind: panels.coloured(colour) for kind, colour in _KINDS.items()},
        )
        .min(0)
        .decimals(0)
        .fill_opacity(60)
        .line_interpolation(LineInterpolation.STEP_AFTER)
        .stacking(common.StackingConfig().mode(StackingMode.NORMAL)),
        chart(
            "Total against forecast",
            f"The sum of the samples, as a share of the sum of their forecasts. {_WHOLE}",
            {
                "{{kpi}}": f"sum by (kpi) (gafcast_fleet_observed{{{_CHOSEN}}}) "
                f"/ (sum by (kpi) (gafcast_fleet_expected{{{_CHOSEN}}}) > 0)"
            },
            "percentunit",
            mark=1,
        ),
    ]


def _stations() -> list[object]:
    score, chance, relative_error, drift = (
        f"gafcast_{name}{{{_CHOSEN}}}"
        for name in ("score", "limit_chance_ratio", "relative_error", "correlation_drift")
    )
    return [
        "Stations to look at",
        _worst(
            "Most unusual", "The newest sample's score. 1 is the edge of normal.", score, "score"
        ),
        _worst(
            "Likeliest to cross a limit",
            "The chance of it soon. Needs --limit.",
            chance,
            "chance",
            "percentunit",
        ),
        _worst(
            "Worst forecast",
            "About a day's error, as a share of that of repeating the last value.",
            relative_error,
            "error",
            "percentunit",
        ),
        _worst(
            "Drifting most",
            "The last day against the weeks before. 1 opens an incident. Absent in the first week.",
            drift,
            "drift",
        ),
    ]


def _accuracy() -> list[object]:
    return [
        "Accuracy",
        chart(
            "Error against baseline",
            f"The geometric mean of each series' error over that of its last value. {_WHOLE}",
            {"{{kpi}}": _relative_error("kpi")},
            "percentunit",
            mark=1,
        ),
        chart(
            "Coverage",
            f"The share of samples within their interval, which aims at 90%. {_WHOLE}",
            {"{{kpi}}": _coverage("kpi")},
            "percentunit",
            mark=0.9,
        ),
    ]


def _shadow() -> list[object]:
    """Each daemon judges its own series. The page adds them up."""
    outcomes = f"group by (model, outcome) (gafcast_shadow_info{{{_JOB}}})"
    return [
        "Shadow",
        figure(
            "Verdict",
            "Against the model in service. Needs --shadow.",
            outcomes,
            shown="{{model}}: {{outcome}}",
        )
        .span(6)
        .height(8),
        chart(
            "The shadow's error",
            "As a share of that of the model in service, for each daemon's series.",
            {"{{instance}}": f"gafcast_fleet_shadow_relative_error{{{_JOB}}}"},
            "percentunit",
            width=18,
            mark=1,
        ),
    ]


def _open_problems(severity: str) -> str:
    active = f'gafcast_problem_active{{{_JOB}, severity="{severity}"}}'
    chosen = f"group by (id) ({active} and on (id) gafcast_problem_info{{{_PLACED}}})"
    return f"count({chosen}) or 0 * max(gafcast_problems{{{_JOB}}})"


def _open(severity: str) -> str:
    """0 only while a daemon reports: no news must not look like good news."""
    active = f'gafcast_event_active{{{_CHOSEN}, severity="{severity}"}}'
    return f"count({active} and on (station) {_STATIONS}) or 0 * max(gafcast_stations{{{_JOB}}})"


def _worst(title: str, description: str, query: str, name: str, unit: str = "none") -> table.Panel:
    return panels.listing(
        title,
        description,
        f"topk(20, max by (station, kpi) ({query}) and on (station) {_STATIONS})",
        f"gafcast_observed{{{_CHOSEN}}}",
        {
            "station": panels.STATION_LINK,
            "kpi": {},
            "Value": {"displayName": name, "unit": unit, "decimals": 2 if unit == "none" else 0},
        },
        ("Value", True),
        12,
        "No series has this yet",
    )


def _mean(values: str, by: str) -> str:
    """Each daemon counts by its number of series."""
    return f"sum by ({by}) ({values} * {_SCORED}) / (sum by ({by}) ({_SCORED}) > 0)"


def _relative_error(by: str) -> str:
    return f"exp({_mean(f'ln(gafcast_fleet_relative_error{{{_CHOSEN}}})', by)})"


def _coverage(by: str) -> str:
    return _mean(f"gafcast_fleet_coverage_ratio{{{_CHOSEN}}}", by)
