"""What an operator says about KPIs. A KPI's name matches in any letter case."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, Self, TypeAlias, TypeVar

from pydantic import Field, field_validator, model_validator

from gafcast.daemon.settings.base import Repeats, Settings

Direction: TypeAlias = Literal["low", "high", "both"]
KpiKind: TypeAlias = Literal["volume", "counter", "success", "failure", "load"]
Rule = TypeVar("Rule")

EVERY_KPI = "*"
MOST_RULES = 1000  # of each option

_LIMIT = re.compile(r"(.+)([<>]) *([^<>:]+?)(?::(warning|critical))?", re.IGNORECASE)


class Ratio(NamedTuple):
    kpi: str
    numerator: str  # these two are case-folded
    denominator: str


class Limit(NamedTuple):
    value: float
    critical: bool = False


class KindSettings(Settings):
    kind: dict[str, KpiKind] = Field(
        {},
        max_length=MOST_RULES,
        description="KPI=KIND overrides the recognised kind: "
        "volume, counter, success, failure or load. Repeatable.",
    )

    @field_validator("kind", "bad", mode="before", check_fields=False)
    @classmethod
    def _by_kpi(cls, given: object) -> object:
        if isinstance(given, dict):
            return {str(kpi).casefold(): str(word).lower() for kpi, word in given.items()}
        rules = given if isinstance(given, list | tuple) else [given]
        pairs = (str(rule).rpartition("=") for rule in rules)
        return {kpi.strip().casefold() or EVERY_KPI: word.strip().lower() for kpi, _, word in pairs}

    def kind_of(self, kpi: str) -> KpiKind | None:
        return _for(self.kind, kpi)


class KpiSettings(KindSettings):
    bad: dict[str, Direction] = Field(
        {},
        max_length=MOST_RULES,
        description="The direction that is a fault, if not the kind's: low, high or both. "
        "KPI=DIRECTION sets one KPI. Repeatable.",
    )
    derive: Annotated[tuple[str, ...], Repeats] = Field(
        (),
        max_length=MOST_RULES,
        description='"KPI=A/B" adds a KPI computed from two others of the same station. '
        "Repeat it for several.",
    )
    limit: Annotated[tuple[str, ...], Repeats] = Field(
        (),
        max_length=MOST_RULES,
        description='"KPI>X" or "KPI<X" opens an incident past your own limit; "KPI>X:critical" '
        "also pages. Repeat it for several.",
    )

    @field_validator("derive", mode="before")
    @classmethod
    def _from_table(cls, given: object) -> object:
        return [f"{kpi}={ratio}" for kpi, ratio in given.items()] if type(given) is dict else given

    @model_validator(mode="after")
    def _rules_can_be_read(self) -> Self:
        derived = [ratio.kpi.casefold() for ratio in self.ratios]
        for ratio in self.ratios:
            if derived.count(ratio.kpi.casefold()) > 1:
                raise ValueError(f"--derive: {ratio.kpi} is given twice")
            if {ratio.numerator, ratio.denominator}.intersection(derived):
                raise ValueError(f"--derive: {ratio.kpi} is made from a KPI that is itself derived")
        _limits(self.limit)
        return self

    def bad_direction(self, kpi: str) -> Direction | None:
        return _for(self.bad, kpi)

    @property
    def ratios(self) -> list[Ratio]:
        return [_ratio(rule) for rule in self.derive]

    def unknown(self, kpis: set[str]) -> list[tuple[str, str]]:
        """Each option and the name in it that is none of these case-folded KPIs."""
        known = {EVERY_KPI, *kpis, *(ratio.kpi.casefold() for ratio in self.ratios)}
        named: dict[str, Iterable[str]] = {
            "--kind": self.kind,
            "--bad": self.bad,
            "--derive": (name for ratio in self.ratios for name in ratio[1:]),
            "--limit": (name for side in _limits(self.limit) for name in side),
        }
        return [(option, kpi) for option in named for kpi in sorted(set(named[option]) - known)]

    def limits_of(self, kpi: str) -> tuple[Limit, Limit]:
        """The lower and the upper. One that is not set is infinite."""
        below, above = _limits(self.limit)
        return _for(below, kpi) or Limit(-math.inf), _for(above, kpi) or Limit(math.inf)

    @property
    def limited_sides(self) -> tuple[int, ...]:
        """-1 if any KPI has a lower limit, and 1 if any has an upper one."""
        return tuple(
            side for side, rules in zip((-1, 1), _limits(self.limit), strict=True) if rules
        )


def _for(rules: dict[str, Rule], kpi: str) -> Rule | None:
    return rules.get(kpi.casefold(), rules.get(EVERY_KPI))


def _ratio(rule: str) -> Ratio:
    """Names may hold a slash, if the one that divides has a space on either side."""
    kpi, _, formula = rule.partition("=")
    names = [name.strip() for name in (kpi, *formula.split(" / " if " / " in formula else "/"))]
    if len(names) != 3 or not all(names) or names[1].casefold() == names[2].casefold():
        raise ValueError(f'--derive: expected "KPI=A/B", or "KPI=A / B", and got {rule!r}')
    return Ratio(names[0], names[1].casefold(), names[2].casefold())


@lru_cache(maxsize=8)
def _limits(rules: tuple[str, ...]) -> tuple[dict[str, Limit], dict[str, Limit]]:
    sides: dict[str, dict[str, Limit]] = {"<": {}, ">": {}}
    for rule in rules:
        kpi, sign, limit = _limit(rule)
        if sides[sign].setdefault(kpi, limit) != limit:
            raise ValueError(f"--limit: {kpi} has two limits with {sign}, and may have one")
    for kpi in sides["<"].keys() & sides[">"].keys():
        if sides["<"][kpi].value > sides[">"][kpi].value:
            raise ValueError(f"--limit: every value of {kpi} is past one of its two limits")
    return sides["<"], sides[">"]


def _limit(rule: str) -> tuple[str, str, Limit]:
    if match := _LIMIT.fullmatch(rule.strip()):
        kpi, sign, number, severity = match.groups("")
        with suppress(ValueError):
            if math.isfinite(value := float(number)):
                return kpi.strip().casefold(), sign, Limit(value, severity.lower() == "critical")
    raise ValueError(f'--limit: expected "KPI>X" or "KPI<X", where X is a number, and got {rule!r}')
