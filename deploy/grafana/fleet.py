"""The Fleet dashboard: what needs attention now, and whether the forecasts can be trusted."""

from grafana_foundation_sdk.builders import common, dashboard, table
from grafana_foundation_sdk.models.common import LineInterpolation, StackingMode

from deploy.grafana import panels
from deploy.grafana.panels import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, chart, figure, matching

_JOB = matching("job")
_CHOSEN = matching("job", "kpi")
_STATIONS = f"topk by (station) (1, gafcast_station_info{{{matching('job', 'region', 'site')}}})"
_SCORED = f"gafcast_fleet_scored_series{{{_CHOSEN}}}"
_WHOLE = "Over all series, whatever the region and site."
_KINDS = {
    "outage": RED,
    "drop": ORANGE,
    "surge": PURPLE,
    "silent": GREY,
    "drift": BLUE,
    "shift": GREEN,
}


def build() -> dashboard.Dashboard:
    built = (
        panels.board("Fleet", "Open incidents, the stations to look at, and accuracy.", "6h")
        .with_variable(panels.any_of("region", "Region", f"gafcast_station_info{{{_JOB}}}"))
        .with_variable(
            panels.any_of("site", "Site", f"gafcast_station_info{{{matching('job', 'region')}}}")
        )
        .with_variable(panels.any_of("kpi", "KPI", f"gafcast_fleet_series{{{_JOB}}}"))
    )
    return panels.fill(built, [*_figures(), *_incidents(), *_stations(), *_accuracy()])


def _figures() -> list[object]:
    return [
        figure(
            "Critical",
            "Open critical incidents.",
            _open("critical"),
            colours={None: GREEN, 1: RED},
        ),
        figure("Warning", "Open warnings.", _open("warning"), colours={None: GREEN, 1: ORANGE}),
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
    observed, expected, lower, upper, relative_error, drift = (
        f"gafcast_{name}{{{_CHOSEN}}}"
        for name in (
            "observed",
            "expected",
            "expected_lower",
            "expected_upper",
            "relative_error",
            "correlation_drift",
        )
    )
    return [
        "Stations to look at",
        _worst(
            "Furthest from forecast",
            "The newest sample's error, in halves of its interval. About 1 is the interval's edge.",
            f"2 * abs({observed} - {expected}) / ({upper} - {lower} > 0)",
            "distance",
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
        8,
        "No series has this yet",
    )


def _mean(values: str, by: str) -> str:
    """Each daemon counts by its number of series."""
    return f"sum by ({by}) ({values} * {_SCORED}) / (sum by ({by}) ({_SCORED}) > 0)"


def _relative_error(by: str) -> str:
    return f"exp({_mean(f'ln(gafcast_fleet_relative_error{{{_CHOSEN}}})', by)})"


def _coverage(by: str) -> str:
    return _mean(f"gafcast_fleet_coverage_ratio{{{_CHOSEN}}}", by)
