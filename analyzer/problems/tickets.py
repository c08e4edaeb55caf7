"""A problem's record, with a summary that can be pasted into a ticket."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice

from gafcast.analyzer.detect.notices import Kind, Severity, State
from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.book import Book
from gafcast.analyzer.problems.cases import FLEET, Case, Incident
from gafcast.analyzer.problems.digest import IncidentEvent
from gafcast.analyzer.problems.kpis import role_of
from gafcast.analyzer.problems.records import (
    LISTED_INCIDENTS,
    NETWORK,
    Ending,
    Problem,
    ProblemUpdate,
)
from gafcast.analyzer.problems.severity import is_main, severity_of
from gafcast.analyzer.wording import duration, figure

NAMED = 4  # KPIs or stations in a sentence; the rest are counted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The most severe first, since that names the problem.
_TITLES: dict[Kind, str] = {
    "outage": "Outage",
    "silent": "Silence",
    "drop": "Drop",
    "surge": "Surge",
}
_ENDINGS: dict[Ending | None, str] = {
    "recovered": "ended",
    "new_normal": "became the new normal",
    "muted": "was muted",
}
_ROLES = {"traffic": 0, "users": 1, "other": 2}


def publish(book: Book, case: Case, time: int) -> ProblemUpdate:
    """What has changed of a case. One that nothing holds open leaves the book."""
    book.changed.pop(case.id, None)
    if not (case.active or case.losses):
        book.remove(case)
        # An incident in late samples ended long before it was told. A pool's loss ends now.
        ends = () if case.area else (one.until or time for one in case.listed.values())
        lasted = min(max(ends, default=time), time) - case.since
        ending = f"{_ENDINGS.get(case.ending, 'was closed')} after {duration(lasted)}"
        return _update(book, case, "close", time, f" {ending}. At its worst, {case.worst}")
    state: State = "update" if case.highest else "open"
    severity = severity_of(case)
    incidents = _causes(book, case)
    seen = _seen(book, case, incidents)
    if case.active == len(case.causes) and (case.paging or case.highest != "critical"):
        case.worst = seen
    if case.sleeping or any(incident.asleep for incident in incidents):
        case.sleeping = _users_stay(book, case)
    update = _ongoing(book, case, state, time, seen)
    case.highest = "critical" if case.highest == "critical" else severity
    return update


def describe(book: Book, case: Case, time: int, state: State = "update") -> ProblemUpdate:
    """It changes nothing: a daemon that takes the stage over asks, and must go on as the last."""
    return _ongoing(book, case, state, time, _seen(book, case, _causes(book, case)))


def _causes(book: Book, case: Case) -> list[Incident]:
    return [book.incidents[name] for ids in case.causes.values() for name in ids]


def _ongoing(book: Book, case: Case, state: State, time: int, seen: str) -> ProblemUpdate:
    return _update(book, case, state, time, " ".join([f": {seen}", *_context(book, case)]))


def mergers(book: Book, time: int) -> list[ProblemUpdate]:
    """The ends of the problems that turned out to be parts of others."""
    went = {old.id: new.id for old, new in book.merged}
    updates = []
    for old, new in book.merged:
        into = new.id
        while into in went:
            into = went[into]
        old.ending = "merged"
        updates.append(_update(book, old, "close", time, f" is part of problem {into}.", into=into))
    book.merged.clear()
    return sorted(updates, key=lambda update: update.problem.id)


def _update(
    book: Book,
    case: Case,
    state: State,
    time: int,
    rest: str,
    into: str | None = None,
) -> ProblemUpdate:
    if case.lone:
        (station,) = case.causes
        scope, of, place = {"station": station}, 1, f"at {station}"
    else:
        group = book.scope_of(case)
        scope, of = dict([group] if group != NETWORK else []), book.topology.sizes[group]
        place = f"in {' '.join(group)}" if scope else "across the network"
    title = next((word for kind, word in _TITLES.items() if kind in case.kinds), None)
    title = (
        "Sleeping cell" if case.sleeping and case.lone else title or min(case.kinds).capitalize()
    )
    since = _EPOCH + timedelta(milliseconds=case.since)
    when = since.isoformat(" ")[:19].removesuffix(":00")
    closed = state == "close"
    severity: Severity = (case.highest if closed else None) or severity_of(case)
    problem = Problem(
        id=case.id,
        state=state,
        reason=case.ending or "recovered" if closed else None,
        merged_into=into,
        severity=severity,
        time=_EPOCH + timedelta(milliseconds=time),
        since=since,
        scope=scope,
        stations=case.stations,
        of=max(of, case.stations),
        kpis=sorted(case.kpis),
        kinds=sorted(case.kinds),
        summary=f"{title} {place} since {when} UTC{rest}",
        incidents=list(islice(chain(case.listed, case.effects), LISTED_INCIDENTS)),
        incident_count=len(case.listed) + len(case.effects),
        labels=case.labels,
    )
    return ProblemUpdate(problem, [*case.listed.values(), *case.effects.values()])


def _seen(book: Book, case: Case, incidents: list[Incident]) -> str:
    """How many of how many, in which KPIs, and how much is lost."""
    kpis = _by_role(case.kpis)
    if case.lone:
        total = max(len(book.topology.kpis.get(next(iter(case.causes)), ())), len(kpis))
        seen = f"{len(kpis)} of {total} KPIs ({_listed(kpis)})" if total > 1 else kpis[0]
        seen += " affected" if total > 1 else " is affected"
    elif FLEET in case.causes:
        seen = f"the whole fleet no longer behaves as it did, in {_listed(kpis)}"
    else:
        of = max(book.topology.sizes[book.scope_of(case)], case.stations)
        verb = "stopped sending" if case.kinds == {"silent"} else "affected, in"
        seen = f"{case.stations:,} of {of:,} stations {verb} {_listed(kpis)}"
    return " ".join([seen + ".", *_amount(case, incidents)])


def _amount(case: Case, incidents: list[Incident]) -> Iterator[str]:
    if case.losses and not case.paging:
        loss = min(case.losses, key=lambda loss: (_ROLES[role_of(loss.kpi)], -loss.share, loss.kpi))
        yield (
            f"Taken together they have lost {loss.share:.0%} of their {loss.kpi}, "
            f"about {figure(loss.share * loss.usual)} of {figure(loss.usual)} a sample."
        )
        return
    levels = [i.event for i in incidents if i.event.kind in ("outage", "drop", "surge")]
    if not levels:
        return
    asleep = {incident.event.id for incident in incidents if incident.asleep}

    def rank(event: IncidentEvent) -> tuple[bool, int, bool, str, str]:
        critical = event.severity == "critical" or event.id in asleep
        pages = critical and is_main(event)
        return not pages, _ROLES[role_of(event.kpi)], not critical, event.kpi, event.station

    first = min(levels, key=rank)
    alike = [
        e for e in levels if e.kpi == first.kpi and (e.kind == "surge") == (first.kind == "surge")
    ]
    if case.lone and first.severity != "critical" and first.id in asleep:
        yield f"Its {first.kpi} has been under a fifth of normal for an hour or more."
        if (first.observed or 0) > (first.expected or 0) * tuning.SLEEPING_SHARE:
            return  # its event is from before that
    count = 1 if first.volume else len(alike)  # volumes add up, and rates are averaged
    expected = sum([event.expected or 0.0 for event in alike]) / count
    observed = sum([event.observed or 0.0 for event in alike]) / count
    whose = "Its" if case.lone else "Their" if len(alike) == 1 or first.volume else "Their mean"
    amount = (
        f"{whose} {first.kpi} is {figure(observed)} where about {figure(expected)} was expected"
    )
    if first.volume and 0 <= observed < expected:
        amount += f": {1 - observed / expected:.0%} is lost, {figure(expected - observed)} a sample"
    yield amount + "."


def _context(book: Book, case: Case) -> Iterator[str]:
    if not case.lone and not case.area:
        if case.active < len(case.causes):
            yield f"{len(case.causes) - case.active:,} of the stations are no longer affected."
        elif case.stations <= NAMED:
            yield f"The stations are {_listed(sorted(case.causes))}."
    if case.nature == "silence" and not case.lone:
        yield "They stopped together, so check their collector or its link first."
    if case.neighbours:
        yield f"Traffic rose nearby, at {_listed(sorted(case.neighbours))}."
    if case.nature in ("loss", "surge") and (normal := _normal(book, case)):
        yield f"Still normal: {_listed(_by_role(normal))}."


def _normal(book: Book, case: Case) -> set[str]:
    kpis = book.topology.kpis
    own = (effect for effect in case.effects.values() if effect.station in case.causes)
    had = set(chain.from_iterable(kpis.get(station, ()) for station in case.causes))
    return had - case.kpis - {e.kpi for e in own if e.severity != "info"}


def _users_stay(book: Book, case: Case) -> bool:
    return case.lone and any(role_of(kpi) == "users" for kpi in _normal(book, case))


def _by_role(kpis: Collection[str]) -> list[str]:
    return sorted(kpis, key=lambda kpi: (_ROLES[role_of(kpi)], kpi))


def _listed(names: list[str]) -> str:
    if len(names) > NAMED:
        names = [*names[: NAMED - 1], f"{len(names) - NAMED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
