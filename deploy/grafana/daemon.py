"""The Daemon dashboard: whether gafcast itself keeps up and loses nothing."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana import panels
from deploy.grafana.panels import GREEN, ORANGE, RED, chart, figure, matching

_CHOSEN = matching("job", "instance")


def build() -> dashboard.Dashboard:
    built = panels.board("Daemon", "Lag, rate, rejects, snapshots and resources.", "6h")
    daemons = f"gafcast_build_info{{{matching('job')}}}"
    built.with_variable(panels.any_of("instance", "Instance", daemons))
    return panels.fill(built, [*_figures(), *_stream(), *_state(), *_resources()])


def _own(name: str) -> str:
    return f"gafcast_{name}{{{_CHOSEN}}}"


def _rate(name: str) -> str:
    """Over five 3-minute steps, since a step's samples all arrive at once."""
    return f"rate({_own(name)}[15m])"


def _process(series: str) -> str:
    """Other programs export the same names."""
    return f"{series} and on (job, instance) {_own('build_info')}"


def _figures() -> list[object]:
    return [
        figure(
            "Daemons ready",
            "Those that are scraped and pass /readyz.",
            f"sum({_own('ready')}) or vector(0)",
            colours={None: RED, 1: GREEN},
        ),
        figure("Lag", "Records waiting in the topic.", f"sum({_own('consumer_lag_records')})"),
        figure(
            "Newest sample",
            "Its age.",
            f"time() - max({_own('last_sample_timestamp_seconds')})",
            "s",
        ),
        figure(
            "Oldest snapshot",
            "The most that a crash now would have to read again.",
            f"time() - min({_own('last_snapshot_timestamp_seconds')})",
            "s",
            {None: GREEN, 3600: ORANGE},
        ),
        figure(
            "Explained",
            "The share of forecasts with a full window that were explained. See --explain-every.",
            f"avg({_own('explained_ratio')})",
            "percentunit",
        ),
        figure(
            "Model",
            "The model in service, and gafcast's release.",
            f"max by (model, version) ({_own('model_info')} "
            f"* on (job, instance) group_left (version) {_own('build_info')})",
            shown="{{model}} ({{version}})",
        ),
    ]


def _stream() -> list[object]:
    rejected = _rate("rejected_total")
    # One line for no rejects, and not a flat one for each of twenty reasons.
    none = f'label_replace(sum({rejected}), "reason", "none", "", "")'
    return [
        "Stream",
        chart(
            "Samples accepted",
            "A second, over 15 minutes.",
            {"{{instance}}": f"sum by (instance) ({_rate('samples_total')})"},
            "cps",
        ).min(0),
        chart(
            "Rejects",
            "A second, over 15 minutes. The rejected topic has the records.",
            {"{{reason}}": f"sum by (reason) ({rejected}) > 0 or on () {none}"},
            "cps",
        ).min(0),
        chart(
            "Consumer lag",
            "Records waiting. It should return to 0 within each step.",
            {"partition {{partition}}": f"max by (partition) ({_own('consumer_lag_records')})"},
        ).min(0),
        chart(
            "Age of the newest sample",
            "A saw's teeth are normal. A steady climb is a partition that has stopped.",
            {"partition {{partition}}": _age("last_sample_timestamp_seconds")},
            "s",
        ).min(0),
        chart(
            "Series",
            "A series is warming until its window is full.",
            {"{{status}}": f"sum by (status) ({_own('series')})"},
        ).min(0),
        chart(
            "Events",
            "An hour: each opening, change and closing of an incident.",
            {"{{kind}}": f"3600 * sum by (kind) ({_rate('events_total')})"},
        ).min(0),
    ]


def _state() -> list[object]:
    troubles = {
        "snapshots failed": "snapshot_failures_total",
        "partitions rebuilt": "discontinuities_total",
        "records lost": "lost_records_total",
    }
    return [
        "State",
        chart(
            "Age of the last snapshot",
            "It should fall to 0 at every snapshot.",
            {"partition {{partition}}": _age("last_snapshot_timestamp_seconds")},
            "s",
        ).min(0),
        chart(
            "Trouble",
            "Counts since each daemon started, and daemons in that state now. All should be 0.",
            {legend: f"sum({_own(name)})" for legend, name in troubles.items()}
            | {
                "output blocked": f"sum({_own('paused')})",
                "reload refused": f"sum(1 - {_own('last_reload_successful')})",
            },
        )
        .min(0)
        .decimals(0),
    ]


def _resources() -> list[object]:
    cpu = f"rate(process_cpu_seconds_total{{{_CHOSEN}}}[15m])"
    return [
        "Resources",
        chart(
            "Time in each stage",
            "As a share of the clock, in the daemon that spends most on it.",
            {"{{stage}}": f"max by (stage) ({_rate('stage_seconds_sum')})"},
            "percentunit",
            8,
        ).min(0),
        chart("CPU", "Of one core.", {"{{instance}}": _process(cpu)}, "percentunit", 8).min(0),
        chart(
            "Memory",
            "Resident. It should be flat once every series has been seen.",
            {"{{instance}}": _process(f"process_resident_memory_bytes{{{_CHOSEN}}}")},
            "bytes",
            8,
        ).min(0),
    ]


def _age(name: str) -> str:
    return f"time() - max by (partition) ({_own(name)})"
