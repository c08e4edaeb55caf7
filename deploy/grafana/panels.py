"""What the three dashboards are made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")
# Without it, Grafana opens on the source whose name sorts first.
_DEFAULT_SOURCE = models.VariableOption(selected=True, text="default", value="default")
BLUE, GREEN, GREY, ORANGE, PURPLE, RED = "blue", "green", "#8e8e9e", "orange", "purple", "red"
YELLOW = "yellow"
_CARRIED = "${datasource:queryparam}&${job:queryparam}"  # from one dashboard to the next
_TARGET_LABELS = ("job", "instance")  # from Prometheus's own configuration, not from a feed

# Grafana prints a query's result as {station="NAME",station_pattern="PATTERN"} 1 TIME, unescaped.
_NAME_AND_PATTERN = r'/^\{\w+="(?<text>[\s\S]+)",\w+="(?<value>[^"]+)"\} [^"]+$/'

Style = Mapping[str, Any]  # a field's overrides, by Grafana's names for them


def matching(*labels: str) -> str:
    """Label matchers for the variables of the same names. A raw string needs no further escapes."""
    forms = {label: "regex" if label in _TARGET_LABELS else "pipe" for label in labels}
    return ", ".join(f"{label}=~`${{{label}:{form}}}`" for label, form in forms.items())


def over_range(series: str) -> str:
    return f"last_over_time({series}[${{__range_s}}s])"


def _patterns(label: str, series: str) -> str:
    """Each value of `label` in `series`, with a regex that matches it alone in `LABEL_pattern`.

    No format of Grafana's makes every name safe in a query, so the daemon exports the patterns.
    A name that it has none for is its own.
    """
    pattern, names = f"{label}_pattern", f"group by ({label}) ({series})"
    exported = over_range(f'gafcast_pattern_info{{{matching("job")}, {label}!=""}}')
    return (
        f"(group by ({label}, {pattern}) ({exported}) and on ({label}) {names} "
        f'or on ({label}) label_join({names}, "{pattern}", "", "{label}"))'
    )


def cell(column: str, form: str = "percentencode") -> str:
    """In a table's link, the value of another column of the same row."""
    return f"${{__data.fields.{column}:{form}}}"


def board(name: str, description: str, since: str) -> dashboard.Dashboard:
    links = [
        dashboard.DashboardLink(other)
        .type(models.DashboardLinkType.LINK)
        .icon("dashboard")
        .url(f"/d/gafcast-{other.lower()}?{_CARRIED}")
        .keep_time(True)
        for other in ("Fleet", "Station", "Daemon")
        if other != name
    ]
    return (
        dashboard.Dashboard(f"gafcast / {name}")
        .uid(f"gafcast-{name.lower()}")
        .description(description)
        .tags(["gafcast"])
        .time(f"now-{since}", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .links(links)
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .label("Data source")
            .type("prometheus")
            .current(_DEFAULT_SOURCE)
        )
        .with_variable(any_of("job", "Job", "gafcast_stations"))
    )


def variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .datasource(SOURCE)
        .query(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def one_of(label: str, title: str, series: str) -> dashboard.QueryVariable:
    """It shows names. For those from a feed or an inventory, its value is their pattern."""
    if label in _TARGET_LABELS:
        chosen = variable(label, f"label_values({series}, {label})")
    else:
        query = f"query_result({_patterns(label, over_range(series))})"
        chosen = variable(label, query).regex(_NAME_AND_PATTERN)
    return chosen.label(title).sort(models.VariableSort.NATURAL_ASC)


def any_of(label: str, title: str, series: str) -> dashboard.QueryVariable:
    """Its All also matches series without the label: a backfill's, or those of no inventory."""
    everything = models.VariableOption(selected=True, text=["All"], value=["$__all"])
    chosen = one_of(label, title, series).multi(True)
    return chosen.include_all(True).all_value(".*").current(everything)


def figure(
    title: str,
    description: str,
    query: str,
    unit: str = "short",
    colours: Mapping[float | None, str] = {None: "text"},
    shown: str | None = None,
) -> stat.Panel:
    """One number as of now, or a text made of its labels. `colours` is by the least value."""
    return (
        _begin(stat.Panel(), title, description, 4, 4)
        .with_target(_query(query, 0).instant().legend_format(shown or title))
        .unit(unit)
        .no_value("–")
        .thresholds(_thresholds(colours))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .text_mode(styles.BigValueTextMode.NAME if shown else styles.BigValueTextMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def chart(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    width: int = 12,
    height: int = 8,
    mark: float | None = None,
    looks: Mapping[str, Style] = {},
) -> timeseries.Panel:
    """`queries` and `looks` are by the name in the legend. `mark` draws a dashed line."""
    panel = (
        _begin(timeseries.Panel(), title, description, width, height)
        .unit(unit)
        .line_width(1)
        .show_points(styles.VisibilityMode.NEVER)
        .legend(
            common.VizLegendOptions()
            .show_legend(len(queries) > 1 or "{{" in next(iter(queries)))
            .display_mode(styles.LegendDisplayMode.LIST)
            .placement(styles.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(styles.TooltipDisplayMode.MULTI)
            .sort(styles.SortOrder.DESCENDING)
        )
    )
    for place, (legend, query) in enumerate(queries.items()):
        panel.with_target(_query(query, place).range().legend_format(legend))
    if mark is not None:
        dashed = common.GraphThresholdsStyleConfig().mode(styles.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_thresholds({None: "transparent", mark: GREY})).thresholds_style(dashed)
        panel.axis_soft_min(mark).axis_soft_max(mark)
    return _styled(panel, looks)


def listing(
    title: str,
    description: str,
    query: str,
    series: str | None,
    columns: Mapping[str, Style],
    sort: tuple[str, bool],
    width: int,
    empty: str,
) -> table.Panel:
    """A row for each result. `columns` is by label, in order; `Value` is the result's value.

    `series` has every station and KPI that the query may give. Their patterns are for the links.
    """
    for label in ("station", "kpi") if series else ():
        query = f"({query}) * on ({label}) group_left ({label}_pattern) {_patterns(label, series)}"
        columns = {**columns, f"{label}_pattern": {"custom.hidden": True}}
    order = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(columns)},
    }
    column, descending = sort
    shown_as = columns[column].get("displayName", column)
    panel = (
        _begin(table.Panel(), title, description, width, 10)
        .with_target(_query(query, 0).instant().format(PromQueryFormat.TABLE))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=order))
        .sort_by([common.TableSortByFieldState().display_name(shown_as).desc(descending)])
        .no_value(empty)
    )
    return _styled(panel, columns)


def coloured(colour: str, **custom: Any) -> Style:
    fixed = {"color": {"mode": "fixed", "fixedColor": colour}}
    return fixed | {f"custom.{name}": value for name, value in custom.items()}


def linked(title: str, url: str) -> Style:
    return {"links": [{"title": title, "url": url}]}


STATION_LINK = linked(
    "Station dashboard",
    f"/d/gafcast-station?var-station={cell('station_pattern')}&var-kpi={cell('kpi_pattern')}"
    f"&{_CARRIED}&${{__url_time_range}}",
)

_SEVERITIES = {"critical": {"color": RED}, "warning": {"color": ORANGE}, "info": {"color": BLUE}}

_SEVERITY: Style = {
    "mappings": [{"type": "value", "options": _SEVERITIES}],
    "custom.cellOptions": {"type": "color-text"},
}

# Both are of a `since` gauge, in milliseconds. `page` is hidden and not dropped, because the id's
# link reads it.
PROBLEM_COLUMNS: dict[str, Style] = {
    "severity": _SEVERITY,
    "scope": {},
    "summary": {"custom.width": 760, "custom.inspect": True},
    "Value": {"displayName": "since", "unit": "dateTimeAsIso"},
    "id": linked("Where, how many, and why", f"{cell('page', 'raw')}/?problem={cell('id')}"),
    "page": {"custom.hidden": True},
}
INCIDENT_COLUMNS: dict[str, Style] = {
    "severity": _SEVERITY,
    "kind": {},
    "station": STATION_LINK,
    "kpi": {},
    "Value": {"displayName": "since", "unit": "dateTimeAsIso"},
    "id": linked("What happened, and why", f"{cell('page', 'raw')}/?event={cell('id')}"),
    "page": {"custom.hidden": True},
}


def _begin(panel: Any, title: str, description: str, width: int, height: int) -> Any:
    return panel.title(title).description(description).datasource(SOURCE).span(width).height(height)


def _query(expression: str, place: int) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + place)).expr(expression)


def _thresholds(colours: Mapping[float | None, str]) -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(value=value, color=colour) for value, colour in colours.items()]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)


def _styled(panel: Any, looks: Mapping[str, Style]) -> Any:
    for name, style in looks.items():
        if values := [models.DynamicConfigValue(key, value) for key, value in style.items()]:
            panel.override_by_name(name, values)
    return panel


def fill(built: dashboard.Dashboard, panels: Sequence[Any]) -> dashboard.Dashboard:
    """Lay the panels out left to right. A text begins a row with that title."""
    for number, panel in enumerate(panels, 1):
        if isinstance(panel, str):
            built.with_row(dashboard.Row(panel).id(number))
        else:
            built.with_panel(panel.id(number))
    # The SDK gives every variable the defaults of an interval variable.
    for chosen in built.build().templating.list_val or ():
        chosen.auto = chosen.auto_min = chosen.auto_count = None
    return built
