"""The Station dashboard: one series against its forecasts, and how the model read it."""

from grafana_foundation_sdk.builders import dashboard, timeseries
from grafana_foundation_sdk.models import dashboard as models

from deploy.grafana import panels
from deploy.grafana.panels import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    RED,
    chart,
    coloured,
    figure,
    matching,
)

_JOB = matching("job")
_STATION = matching("job", "station")
_SERIES = matching("job", "station", "kpi")
_FORECAST_LOOKS = {
    "actual": coloured("text", lineWidth=2),
    "forecast": coloured(BLUE),
    "upper": coloured(BLUE, lineWidth=0, fillBelowTo="lower", fillOpacity=18),
    "lower": coloured(BLUE, lineWidth=0),
}


class _Incidents(models.AnnotationQuery):
    """With the fields that Prometheus's annotations add to the schema's."""

    def to_json(self) -> dict[str, object]:
        return super().to_json() | {"titleFormat": "{{kind}}", "tagKeys": "severity", "step": "30s"}


def build() -> dashboard.Dashboard:
    page = (
        f"gafcast_page_info{{{_JOB}}} and on (job, instance) gafcast_station_info{{{_STATION}}} "
        f"or on () {panels.over_range(f'gafcast_page_info{{{_JOB}}}')}"
    )
    hidden = (
        panels.variable("page", f"query_result({page})").regex('/page="([^"]+)"/'),
        # The page takes names, where `station` and `kpi` hold patterns.
        panels.variable("station_name", f"label_values({_either(_SERIES)}, station)"),
        panels.variable("kpi_name", f"label_values({_either(_SERIES)}, kpi)"),
    )
    built = (
        panels.board("Station", "A series, its forecasts and its incidents.", "24h")
        .with_variable(panels.one_of("station", "Station", f"gafcast_station_info{{{_JOB}}}"))
        .with_variable(panels.one_of("kpi", "KPI", _either(_STATION)))
        .with_variable(_lead_times())
        .link(
            dashboard.DashboardLink("Heat map and explanation")
            .type(models.DashboardLinkType.LINK)
            .icon("external link")
            .target_blank(True)
            .url("${page:raw}/?station=${station_name:percentencode}&kpi=${kpi_name:percentencode}")
        )
    )
    for variable in hidden:
        built.with_variable(variable.hide(models.VariableHide.HIDE_VARIABLE))
    built.build().annotations.list_val = [
        _annotation("critical", RED),
        _annotation("warning", ORANGE),
    ]
    return panels.fill(built, [*_figures(), *_forecasts(), *_ahead(), *_explanations()])


def _either(matchers: str) -> str:
    """A silent series has an incident, but no sample."""
    return f'{{__name__=~"gafcast_observed|gafcast_event_active", {matchers}}}'


def _lead_times() -> dashboard.QueryVariable:
    """It always has a value that PromQL reads as a duration, since a query's `offset` needs one."""
    given = panels.over_range(f'gafcast_ahead{{{_SERIES}, ahead=~"[0-9]+[smhd]"}}')
    query = f'group by (ahead) ({given}) or on () label_replace(vector(1), "ahead", "1h", "", "")'
    chosen = panels.variable("ahead", f"query_result({query})").regex('/ahead="([^"]+)"/')
    return chosen.label("Ahead").sort(models.VariableSort.NATURAL_ASC)


def _gauge(name: str) -> str:
    """One line, through restarts and moves between daemons."""
    return f"max(gafcast_{name}{{{_SERIES}}})"


def _annotation(severity: str, colour: str) -> _Incidents:
    active = f'gafcast_event_active{{{_SERIES}, severity="{severity}"}}'
    # The second half finds an incident that opened and closed between two points of a long range.
    query = f"max by (kind, severity) ({active} or max_over_time({active}[$__interval]))"
    return _Incidents(
        name=severity.title(), datasource=panels.SOURCE, enable=True, icon_color=colour, expr=query
    )


def _figures() -> list[object]:
    return [
        figure("Newest sample", "Absent while the series is silent.", _gauge("observed")),
        figure("Next forecast", "For one step after the newest sample.", _gauge("forecast")),
        figure("From", "The lower bound of its 90% interval.", _gauge("forecast_lower")),
        figure("To", "The upper bound of its 90% interval.", _gauge("forecast_upper")),
        figure(
            "Error against baseline",
            "About a day's error, as a share of that of repeating the last value.",
            _gauge("relative_error"),
            "percentunit",
            {None: GREEN, 1: ORANGE},
        ),
        figure(
            "Coverage",
            "The share of about a day's samples that fell within their 90% interval.",
            _gauge("coverage_ratio"),
            "percentunit",
        ),
    ]


def _forecasts() -> list[object]:
    since = panels.over_range(f"gafcast_event_since_timestamp_seconds{{{_STATION}}}")
    return [
        chart(
            "Actual and forecast",
            "Each sample beside what had been forecast for it, with the 90% interval.",
            {
                "actual": _gauge("observed"),
                "forecast": _gauge("expected"),
                "upper": _gauge("expected_upper"),
                "lower": _gauge("expected_lower"),
            },
            width=24,
            height=11,
            looks=_FORECAST_LOOKS,
        ),
        chart(
            "Error",
            "The sample minus its forecast. Below zero, there was less than expected.",
            {"error": f"max(gafcast_observed{{{_SERIES}}} - gafcast_expected{{{_SERIES}}})"},
            height=6,
            looks={"error": coloured(ORANGE, fillOpacity=25)},
        ).axis_centered_zero(True),
        chart(
            "Score",
            "How unusual each sample was. 1 is the edge of normal.",
            {"score": _gauge("score")},
            "none",
            height=6,
            mark=1,
            looks={"score": coloured(RED, fillOpacity=10)},
        ).min(0),
        panels.listing(
            "Incidents in this range",
            "Of all the station's KPIs. An id opens the evidence, which is kept for seven days.",
            f"1000 * max by (station, kpi, kind, severity, id, page) ({since})",
            since,
            panels.INCIDENT_COLUMNS,
            ("Value", True),
            24,
            "No incident",
        ).height(7),
    ]


def _ahead() -> list[object]:
    def for_its_time(name: str) -> str:
        return f'max(gafcast_{name}{{{_SERIES}, ahead="${{ahead:raw}}"}} offset ${{ahead:raw}})'

    return [
        "Ahead",
        chart(
            "Forecast ahead",
            "Each forecast at the time that it is for. End the range at now+1d to see what is to "
            "come. Needs --ahead.",
            {
                "actual": _gauge("observed"),
                "forecast": for_its_time("ahead"),
                "upper": for_its_time("ahead_upper"),
                "lower": for_its_time("ahead_lower"),
            },
            width=16,
            looks=_FORECAST_LOOKS,
        ),
        chart(
            "Chance of crossing a limit",
            "Within the time that --within sets. Needs --limit.",
            {"chance": _gauge("limit_chance_ratio")},
            "percentunit",
            width=8,
            looks={"chance": coloured(ORANGE, fillOpacity=25)},
        )
        .min(0)
        .max(1),
    ]


def _explanations() -> list[object]:
    return [
        "How the model reads it",
        _reading(
            "Correlation strength",
            "correlation_strength",
            "How closely the SHAP values follow the window's Gramian Angular Field, from 0 to 1.",
        ).max(1),
        _reading(
            "Shift",
            "correlation_shift",
            "How far the correlation moved in one step. A spike: the model read the window anew.",
        ),
        _reading(
            "Drift",
            "correlation_drift",
            "The last day against the weeks before. 1 opens an incident. Absent in the first week.",
            mark=1,
        ),
        _reading("Focus", "focus", "The effective number of samples that the forecast rests on."),
    ]


def _reading(
    title: str, name: str, description: str, mark: float | None = None
) -> timeseries.Panel:
    looks = {title: coloured(PURPLE, fillOpacity=10)}
    queries = {title: _gauge(name)}
    return chart(title, description, queries, "none", height=7, mark=mark, looks=looks).min(0)
