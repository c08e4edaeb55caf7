"""Names a station from a point's tags, labels or attributes.

Every tag that could tell two series apart is in the name: a long name is a nuisance, but two
series under one name are a wrong result.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from gafcast.daemon.inputs.formats.memo import Memo
from gafcast.daemon.inputs.parse.cells import simplified
from gafcast.daemon.inputs.parse.roles import CELLS, SITES

# They describe the collection, and may change while the series goes on.
_INCIDENTAL = re.compile(
    r"__.*|job|prometheus(_replica)?|subscription[-_](name|target)|service\.version"
    r"|(telemetry|process|os|otel|cloud)\..*|host\.(?!name$).*|(k8s|container)\..*[._]u?id"
)
# Where the collector or exporter runs, which is the thing measured only if nothing else is named.
_COLLECTOR = re.compile(r"host|instance|host\.name|service\..*|(k8s|container)\..*")
_DEVICE = re.compile(r"source|agent_host")  # what Telegraf or gNMIc polled
_SITE = re.compile(f"({SITES})(name|id)?")
_CELL = re.compile(f"station|({CELLS})(name|id)?")

_IS_DEVICE, _IS_SITE, _IS_CELL, _IS_OTHER = range(4)


class _Order(NamedTuple):
    collector: list[str]
    others: list[str]  # the device, the site, the cell, then the rest by name
    naming: list[str]  # those that make the collector's tags needless


def station_of(tags: Mapping[str, Any], but: str | None = None) -> str:
    collector, names, naming = _ORDERS[but, *tags]
    # Cell 1 is a cell of every base station, so a bare number needs its host.
    for name in naming:
        if (text := tags[name]) and not str(text).isdigit():
            break
    else:
        names = collector + names
    if len(names) == 1 and type(text := tags[names[0]]) is str:
        return text
    return "/".join([str(tags[name]) for name in names if tags[name] not in ("", None)])


def _order(key: tuple[Any, ...]) -> _Order:
    but, *names = key
    names = sorted(name for name in names if name != but and not _INCIDENTAL.fullmatch(name))
    collector = [name for name in names if _COLLECTOR.fullmatch(name)]
    ranks = {name: _rank(name) for name in names if not _COLLECTOR.fullmatch(name)}
    others = sorted(ranks, key=ranks.__getitem__)
    # A site has many hosts, and only in Telegraf is `source` sure to be a device.
    naming = {_IS_DEVICE} if collector == ["host"] else set()
    if _IS_CELL in ranks.values():
        naming |= {_IS_SITE, _IS_CELL}
    return _Order(collector, others, [name for name in others if ranks[name] in naming])


def _rank(name: str) -> int:
    if _DEVICE.fullmatch(name):
        return _IS_DEVICE
    if _CELL.fullmatch(simplified(name)):
        return _IS_CELL
    return _IS_SITE if _SITE.fullmatch(simplified(name)) else _IS_OTHER


_ORDERS = Memo(_order)
