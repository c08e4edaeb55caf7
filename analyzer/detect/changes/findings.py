"""How an outage, a drop or a surge is told."""

from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.episode import Fault, Grade, Report
from gafcast.analyzer.detect.lifecycle import Transition, notice
from gafcast.analyzer.detect.notices import Kind, Notice, Severity
from gafcast.analyzer.wording import comparison, figure

_KINDS: dict[int, Kind] = {Fault.OUTAGE: "outage", Fault.DROP: "drop", Fault.SURGE: "surge"}
_SEVERITIES: dict[int, Severity] = {
    Grade.INFO: "info",
    Grade.WARNING: "warning",
    Grade.CRITICAL: "critical",
}


def traffic_notice(context: Context, report: Report) -> Notice:
    rows, _, _, meanings, seasons = context
    row, transition, fault, severity, since, expected, observed = report
    # Levels ride the profile, which carries a zero a little to either side.
    if rows["value"][row] == 0 and abs(observed) < seasons["unit"][row]:
        observed = 0.0
    if not meanings["signed"][row] and rows["value"][row] >= 0:
        expected, observed = max(expected, 0.0), max(observed, 0.0)
    finding = _finding(transition, fault, expected, observed)
    if severity == Grade.INFO:
        finding = f"it had become the new normal, and is now back at {figure(observed)}"
    if fault == Fault.OUTAGE and meanings["flapping"][row]:
        finding += "; it keeps coming and going"
    return notice(
        rows[row],
        row,
        transition,
        kind=_KINDS[fault],
        severity=_SEVERITIES[severity],
        since=since,
        expected=expected,
        observed=observed,
        finding=finding,
    )


def _finding(transition: int, fault: int, expected: float, observed: float) -> str:
    seen, usual = figure(observed), figure(expected)
    if transition == Transition.RECOVERED and fault == Fault.SURGE and observed == 0 < expected:
        return f"it fell to 0, where about {usual} was expected"
    if transition == Transition.RECOVERED:
        return f"back at {seen}, where about {usual} was expected"
    if transition == Transition.SETTLED:
        return f"it has not recovered, and stays near {seen} in place of {usual}"
    if transition == Transition.RESTARTED:
        return f"it stays near {seen}, and is now judged as a new series"
    return comparison(observed, expected)
