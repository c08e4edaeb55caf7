"""What a replay tells the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Table

from gafcast.analyzer.detect.notices import Severity
from gafcast.analyzer.problems.records import ProblemUpdate
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.process.terminal import out, printable

MOST_SERIES = 12  # in the closing table; summary.json has them all
MOST_KPIS = 30

_STYLES = {"critical": "bold red", "warning": "yellow", "info": "dim"}


class ProblemPrinter(Observer):
    """A line when a problem opens, and when it becomes critical, wider or of another kind."""

    def __init__(self) -> None:
        self._shown: dict[str, tuple[Severity, str]] = {}

    def observe_problems(self, updates: Sequence[ProblemUpdate], events: Sequence[Event]) -> None:
        for problem, _ in updates:
            severity, shown = self._shown.pop(problem.id, ("info", ""))
            if problem.state == "close":
                continue
            title = problem.summary.partition(" since ")[0]
            escalated = problem.severity != severity != "critical"
            self._shown[problem.id] = problem.severity if escalated else severity, title
            if escalated or title != shown:
                headline = ". ".join(printable(problem.summary).split(". ")[:2]).removesuffix(".")
                line = f"{problem.time:%Y-%m-%d %H:%M}  {problem.severity:<8}  {headline}"
                out.print(line, style=_STYLES[problem.severity], soft_wrap=True)


def print_summary(summary: dict[str, Any], folder: Path) -> None:
    out.print(
        f"{summary['samples']:,} samples of {summary['series']:,} series, "
        f"forecast by {summary['model']}."
    )
    out.print(f"Rejected: {_counts(summary['rejected'])}.")
    out.print(f"Kinds: {printable(_kinds(summary['kinds']))}.", soft_wrap=True)
    out.print(f"Problems: {_counts(summary['problems'])}.")
    out.print(f"Incidents: {_counts(summary['incidents'])}.")

    table = Table("Station", "KPI", box=None, padding=(0, 1), pad_edge=False)
    for heading in ("MAE", "Last value", "Ratio", "In 90% interval"):
        table.add_column(heading, justify="right")
    rows = summary["accuracy"]
    if len(rows) > MOST_SERIES:
        rows = sorted(rows, key=lambda row: -(row["relative_mae"] or 0))[:MOST_SERIES]
        table.title, table.title_justify = f"The {MOST_SERIES} least accurate series", "left"
    for row in rows:
        errors = (_figure(row[name], ",.4g") for name in ("mae", "last_value_mae"))
        table.add_row(printable(row["station"]), printable(row["kpi"]), *errors, *_shares(row))
    if len(rows) > 1:
        table.add_row("All", "", "", "", *_shares(summary["overall"]), style="bold")
    out.print("", table, "", sep="\n")

    ratio = summary["overall"]["relative_mae"]
    if ratio is not None:
        verdict = f"{1 - ratio:.1%} less" if ratio <= 1 else f"{ratio - 1:.1%} MORE"
        out.print(f"The forecasts erred {verdict} than repeating the last value.")
    if shadow := summary.get("shadow"):
        out.print(
            printable(f"Beside it ran {shadow['model']}. {shadow['verdict']}"), soft_wrap=True
        )
    out.print(f"Results are in {printable(str(folder))}", soft_wrap=True)


def _kinds(kinds: dict[str, dict[str, int]]) -> str:
    """Volumes come last, since the others are the ones to check."""
    kpis = sorted(kinds, key=lambda kpi: list(kinds[kpi]) == ["volume"])
    told = [
        f"{kpi} is {_counts(kinds[kpi]) if len(kinds[kpi]) > 1 else next(iter(kinds[kpi]))}"
        for kpi in kpis[:MOST_KPIS]
    ]
    more = [f"{len(kpis) - MOST_KPIS:,} more in summary.json"] * (len(kpis) > MOST_KPIS)
    return "; ".join(told + more) or "none"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _shares(row: dict[str, Any]) -> tuple[str, str]:
    return _figure(row["relative_mae"], ".3f"), _figure(row["coverage"], ".1%")


def _figure(value: float | None, spec: str) -> str:
    return "–" if value is None else format(value, spec)
