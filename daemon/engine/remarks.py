"""What the Analyzer adds to an event: figures for its `details`, and a remark for its summary."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gafcast.analyzer.detect.drift.telling import DriftNotice
from gafcast.analyzer.detect.notices import Notice
from gafcast.analyzer.diagnose import diagnosis
from gafcast.daemon.engine.incidents import Detail
from gafcast.models.runtime.arrays import Record, Records

_CAUSES = {
    diagnosis.UNLEARNED: "the model had not learned a change like this",
    diagnosis.ERRATIC: "the data was erratic at the time",
}


class Remarked(NamedTuple):
    notice: Notice
    remarks: list[str]
    details: dict[str, Detail]


def on_block(
    traffic: Sequence[Notice],
    reactions: Records,
    shifts: Sequence[Notice],
    drifts: Sequence[DriftNotice],
    readings: Records,
) -> list[Remarked]:
    """A block's notices in the order of their rows, which no cut into blocks can change."""
    told = [
        *map(on_traffic, traffic, reactions),
        *(on_shift(notice, readings[notice.row]) for notice in shifts),
        *map(on_drift, drifts),
    ]
    return sorted(told, key=lambda remarked: remarked.notice.row or 0)


def on_traffic(notice: Notice, reaction: Record) -> Remarked:
    cause, steps = int(reaction["diagnosis"]), int(reaction["steps"])
    details = _figures(reaction, "strength", "focus") | {"diagnosis": diagnosis.NAMES.get(cause)}
    if notice.state == "open":
        return Remarked(notice, [_CAUSES[cause]] if cause else [], details)
    if not steps:
        return Remarked(notice, [], details)

    details["steps_to_follow"] = steps if reaction["followed"] else None
    details |= _figures(
        reaction, "strength_before", "strength_after", "focus_before", "focus_after"
    )
    count = f"{steps} step{'s' * (steps > 1)}"
    if not reaction["followed"]:
        return Remarked(notice, [f"the forecast had not followed it after {count}"], details)
    remark = f"the forecast followed it in {count}"
    if None not in (details["strength_before"], details["strength_after"]):
        remark += (
            ", as strength went from {strength_before:.2f} to {strength_after:.2f} "
            "and focus from {focus_before:.1f} to {focus_after:.1f} samples"
        ).format_map(details)
    return Remarked(notice, [remark], details)


def on_shift(notice: Notice, reading: Record) -> Remarked:
    return Remarked(notice, [], _figures(reading, "strength", "focus"))


def on_drift(notice: DriftNotice) -> Remarked:
    return Remarked(notice, [], {"trait": notice.trait, "score": _rounded(notice.score)})


def _figures(record: Record, *names: str) -> dict[str, Detail]:
    return {name: _rounded(float(record[name])) for name in names}


def _rounded(value: float | None) -> float | None:
    return round(value, 4) if value is not None and math.isfinite(value) else None
