"""What exports call their columns. Patterns match simplified names: `Cell Name` is `cellname`."""

import re

from gafcast.daemon.inputs.parse.cells import simplified
from gafcast.daemon.inputs.parse.roles import CELLS, SITES

# Each role's patterns come best first.
TIME = (
    "time|timestamp",
    "datetime|ts|t|dt|epoch|unixtime|(time|timestamp|datetime|epoch|ts)(utc|gmt|local|ms|s)",
    ".*(start|begin).*(time|date|stamp).*|.*(time|date).*(start|begin).*|(period)?(start|begin)",
    "(result|record|event|sample|collect|collection|report|rop|utc|local)time|date|dateid|day",
    ".*(timestamp|datetime).*|fecha|datum|zeit|zeitstempel|heure|period|时间|开始时间",
)
HOUR = ("(start)?(hour|hr|hh|hora|heure|stunde|time)(id|key|ofday|slot|utc)?",)
SLOT = ("(interval|period|quarter|slot|rop)(id|no|number|index)?",)  # a numbered part of a day
MINUTE = ("(start)?(minute|min)(id|key)?",)

_OTHERS = "managedelement|networkelement|object|measobjldn|distname|instance|host|device"
STATION = (
    "station",
    f"({CELLS})name",
    f"({CELLS})",
    f"({CELLS})(id|identity|code)",
    f"({SITES}|{_OTHERS})(name)?",
    f"({SITES}|{_OTHERS})(id|code)",
)
KPI = ("kpi", "(kpi|metric|counter|indicator|measure)(name)?")
VALUE = ("value", "(kpi|metric|counter)value")
ZONE = (
    "(timezone|tz)(name|id)?|zeitzone|zonahoraria|fuseauhoraire"
    "|((utc|gmt|tz|(time)?zone)offset|offset(from|to)?(utc|gmt))"
    "(h|hours|min|mins|minutes|s|sec|seconds)?",
    "zone|offset",  # these may be a region or a place in a topic
)
REMARK = (r"(comment|remark|note|observation)s?|column\d+",)

# Numbers that describe the row or the export, and measure nothing.
BOOKKEEPING = (
    r"index|id|no|row|rownumber|unnamed\d+|indexlevel\d+|integrity|reliability|year|month"
    r"|(granularity(period)?|period(duration)?|interval)(min|minutes?|s|sec|seconds?)?",
)
# Neither a KPI nor a station, though a summer-time flag does tell repeated times apart.
UNREAD = ("dst|.*(end|stop)(time|date).*|(period)?end",)

# For finding the header.
EXPECTED = frozenset(
    {"time", "timestamp", "datetime", "date", "starttime", "periodstarttime", "station", "value"}
)

_SUMS = "((grand|sub) ?)?(totals?|totale|sum|summe|summary|gesamt|合计)"
TOTAL = rf"(?i)^\W*({_SUMS}|average|avg|mean)\b"
# In a row with a time, `avg` may be a series beside `max`, and `Total-2` a station.
TIMED_TOTAL = rf"(?i)^\W*{_SUMS}\W*$"
COUNTED_TOTAL = rf"(?i)^\W*{_SUMS}(\W*|[ :]+\(?\d+( \w+)?\)?)$"  # also "Total: 120 cells"
UNIT = (
    r"(?i)[(\[].*|[-%#]|[kmgt]?(b|bit|byte|bps)s?(/s)?|m?s|dbm?|erl|utc|units?|count|number"
    r"|[kmg]?hz|k?m|deg(rees)?|°|text|string|double|float|(yy|dd|mm|hh).*"
)


def rank(name: str, role: tuple[str, ...]) -> int | None:
    """How well a column's name suits a role, 0 being best. A nested field goes by its last part."""
    forms = dict.fromkeys(map(simplified, (name, name.rpartition(".")[2])))
    fits = (n for form in forms for n, pattern in enumerate(role) if re.fullmatch(pattern, form))
    return next(fits, None)


def suited(names: list[str], role: tuple[str, ...]) -> list[str]:
    """The names that suit a role, best first."""
    ranks = {name: found for name in names if (found := rank(name, role)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def best(names: list[str], role: tuple[str, ...]) -> list[str]:
    """The names that suit a role best: one, or several that suit it equally."""
    found = suited(names, role)
    return [name for name in found if rank(name, role) == rank(found[0], role)]
