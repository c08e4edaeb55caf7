"""Whether a problem should wake someone, from all that is known of its stations."""

from collections.abc import Sequence

from gafcast.analyzer.detect.notices import Severity
from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.cases import Case, Incident
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.kpis import role_of

_LEVELS = ("outage", "drop", "surge")  # any other kind that is critical, an operator asked for


def is_strong(event: IncidentEvent, kpis: int) -> bool:
    """`kpis` are its station's. Among many, some minor counter is always far out."""
    if event.kind != "silent" and tuning.CRITICAL_KPI_SHARE * kpis > 1 and not is_main(event):
        return False
    if event.severity == "critical" or event.kind in ("outage", "silent"):
        return True
    seen, expected = event.observed, event.expected
    if event.kind != "drop" or seen is None or expected is None:
        return False
    return seen <= tuning.STRONG_SHARE * expected


def is_main(event: IncidentEvent) -> bool:
    """Whether this KPI alone says that a station does not serve its users."""
    return not event.volume or event.kind not in _LEVELS or role_of(event.kpi) != "other"


def station_pages(incidents: Sequence[Incident], kpis: int) -> bool:
    """One counter at zero says little while many others are healthy."""
    critical = 0
    for incident in incidents:
        if incident.over:
            continue
        if incident.asleep:
            return True
        if incident.event.severity == "critical":
            if is_main(incident.event):
                return True
            critical += 1
    return critical >= max(tuning.CRITICAL_KPI_SHARE * kpis, 1)


def severity_of(case: Case) -> Severity:
    blind = case.nature == "silence" and case.active >= tuning.SILENT_STATIONS
    emptied = case.losses and any(
        loss.share >= tuning.POOL_CRITICAL_LOSS and role_of(loss.kpi) != "other"
        for loss in case.losses
    )
    return "critical" if case.paging or blind or emptied else "warning"
