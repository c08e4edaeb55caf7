"""How an outage, a drop or a surge is told."""

from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.episode import Fault, Grade, Report
from gafcast.analyzer.detect.lifecycle import OUTCOMES, Transition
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
    state, reason = OUTCOMES[transition]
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
    return Notice(
        series=int(rows["series"][row]),
        row=row,
        kind=_KINDS[fault],
        state=state,
        severity=_SEVERITIES[severity],
        time=int(rows["time"][row]),
        since=since,
        expected=expected,
        observed=observed,
        finding=finding,
        reason=reason,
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
