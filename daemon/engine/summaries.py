"""An event's summary: a few sentences that can be pasted into a ticket."""

from functools import lru_cache
from time import gmtime, strftime

import numpy as np

from gafcast.analyzer.detect.notices import Kind, Notice, Reason, Severity
from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.wording import duration
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.models.runtime.durations import DAY

FLEET = "*"  # the station of an event about the whole fleet
NAMED_SAMPLES = 3  # as many as a forecast's `top_lags`

_OUTLASTED = "Outlasted maintenance. "
_TITLES: dict[Kind, str] = {
    "outage": "Outage",
    "drop": "Drop",
    "surge": "Surge",
    "spike": "Spike",
    "silent": "Silence",
    "shift": "Correlation shift",
    "drift": "Correlation drift",
    "clock": "Clock change",
    "limit": "Limit crossed",
}
_ENDINGS: dict[Reason, str] = {
    "recovered": "ended",
    "new_normal": "became the new normal",
    "muted": "was muted",
    "moved": "was closed",
    "evicted": "was closed",
}
_CAUSES: dict[Reason, str] = {
    "new_normal": "the series has turned out to be another kind of KPI",
    "muted": "a maintenance window began",
    "moved": "the series moved to another partition",
    "evicted": "the series is no longer followed",
}


def summary(
    notice: Notice,
    key: SeriesKey,
    explanation: Explanation | None,
    was: Severity | None = None,
) -> str:
    subject = _subject(notice.kind, key, notice.since)
    if notice.reason is not None and notice.kind != "clock":  # that opens and closes at once
        subject += f" {_ENDINGS[notice.reason]} after {duration(notice.time - notice.since)}"
    elif notice.state == "update":
        subject += f", {'still' if notice.severity == was else 'now'} {notice.severity}"
    sentences = [f"{subject}: {notice.finding}"]
    if explanation is not None and (support := _support(explanation)):
        sentences.append(support)
    sentences += (remark[0].upper() + remark[1:] for remark in notice.remarks)
    return " ".join(sentence.rstrip(".") + "." for sentence in sentences)


def interruption(kind: Kind, key: SeriesKey, since: int, reason: Reason) -> str:
    """For an incident that is closed although no sample ended it."""
    cause = f": {_CAUSES[reason]}" if reason in _CAUSES else ""
    return f"{_subject(kind, key, since)} {_ENDINGS[reason]}{cause}."


def after_maintenance(latest: str) -> str:
    return _OUTLASTED + latest.removeprefix(_OUTLASTED)


def still_going_on(latest: str) -> str:
    return f"Still going on. {latest}"


def _subject(kind: Kind, key: SeriesKey, since: int) -> str:
    station, kpi = key
    place = "across the fleet" if station == FLEET else f"at {station}"
    when = _written(since, "%Y-%m-%d %H:%M:%S").removesuffix(":00")
    return f"{_TITLES[kind]} {place} ({kpi}) since {when} UTC"


def _support(explanation: Explanation) -> str | None:
    """The samples with the largest attributions, and each one's share of them all."""
    weights = np.abs(explanation.attributions)
    total = float(weights.sum())
    if not total > 0:
        return None
    # As briefly as still tells the window's samples apart.
    long = explanation.step * len(weights) > DAY
    clock = ("%m-%d " if long else "") + ("%H:%M:%S" if explanation.step % 60_000 else "%H:%M")
    named: list[str] = []
    for _ in range(NAMED_SAMPLES):
        at = int(weights.argmax())
        share, weights[at] = weights.item(at) / total, 0
        if named and share < 0.005:
            break
        time = explanation.time - (len(weights) - at) * explanation.step
        named.append(f"{_written(time, clock)} ({share:.0%})")
    target = _written(explanation.time, clock)
    listed = " and ".join(filter(None, (", ".join(named[:-1]), named[-1])))
    plural = "s" if len(named) > 1 else ""
    return f"The forecast for {target} rested most on the sample{plural} of {listed}"


@lru_cache(maxsize=1024)  # a fleet's events share their times
def _written(time: int, layout: str) -> str:
    return strftime(layout, gmtime(time // 1000))
