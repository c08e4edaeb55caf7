"""How a drift is told: its cause and the trait that moved most, in words fit for a ticket."""

import math

import numpy as np

from gafcast.analyzer.detect.drift.causes import verdict
from gafcast.analyzer.detect.drift.traits import (
    FOCUS,
    HOURLY,
    JITTER,
    LEAD,
    PART_UNIT,
    STRENGTH,
    TRAITS,
    ZIGZAG,
    counted,
)
from gafcast.analyzer.detect.lifecycle import Transition, notice
from gafcast.analyzer.detect.notices import Detail, Notice
from gafcast.analyzer.wording import detail, figure
from gafcast.models.runtime.arrays import Floats, Record


def drift_notice(
    transition: int,
    decider: Record,
    row: int | None,
    since: int,
    review: Record | None,
    limits: Floats,
    learns: bool = True,
) -> Notice:
    """`decider` has the notice's series and time. Its figures are of the trait that moved most."""
    usual = today = None
    restarted = transition == Transition.RESTARTED
    finding = "the model or its settings changed" if restarted else "too little was seen"
    remarks: tuple[str, ...] = ()
    details: dict[str, Detail] = dict.fromkeys(("cause", "error_ratio", "trait", "score"))
    if review is not None:
        sizes = np.abs(counted(review["departures"])) / limits
        first = int(sizes.argmax())
        usual, today = (_plain(first, float(review[of][first])) for of in ("usual", "today"))
        cause, finding, effect, advice, error_ratio = verdict(review["symptoms"], learns)
        evidence = moved(first, review["usual"][first], review["today"][first])
        remarks = effect, advice, f"The correlation shows it: {evidence}"
        details["cause"], details["error_ratio"] = cause, detail(error_ratio)
        details["trait"], details["score"] = TRAITS[first], detail(float(np.linalg.norm(sizes)))
    if transition == Transition.RECOVERED:
        finding, remarks, details["cause"] = (
            "the model reads the traffic as it did before",
            (),
            None,
        )
    elif transition != Transition.OPENED:
        finding += "; a new baseline is being learned"
    return notice(
        decider,
        row,
        transition,
        kind="drift",
        severity="warning",
        since=since,
        expected=usual,
        observed=today,
        finding=finding,
        remarks=remarks,
        details=details,
    )


def _plain(trait: int, value: float) -> float:
    """A trait's figure as users see it."""
    if trait == JITTER:
        return value**2
    return math.exp(value) if trait in (STRENGTH, FOCUS) else value


def moved(trait: int, usual: float, today: float) -> str:
    """A clause for an event's summary."""
    before, now = _plain(trait, usual), _plain(trait, today)
    way = "up" if now > before else "down"
    share, since = f"{max(now, 0):.0%}", f"{way} from {max(before, 0):.0%}"
    if trait == STRENGTH:
        return f"the correlation's strength is now {now:.2g}, {way} from {before:.2g}"
    if trait == FOCUS:
        return f"the forecast now rests on {_samples(now)} samples, {way} from {_samples(before)}"
    if trait == LEAD:
        return f"the newest sample now matters most in {share} of the forecasts, {since}"
    if trait == JITTER:
        ratio = now / max(before, PART_UNIT**2)
        return f"the newest sample's effect on the forecast is {_unsteadiness(ratio)} usual"
    if trait == ZIGZAG:
        course = "zigzags more" if now > before else "zigzags less"
        return f"what drives the forecast {course}: {share} of its movement is soon undone, {since}"
    if trait == HOURLY:
        left = now / max(before, PART_UNIT)
        return f"the pattern that repeats each hour has faded to {left:.0%} of its usual strength"
    return f"what drives the forecast matches its usual daily cycle by only {share}, {since}"


def _unsteadiness(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:.1f} times as jumpy as"
    return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'} jumpy than"


def _samples(focus: float) -> str:
    return figure(round(focus, 1 if focus < 10 else 0))
