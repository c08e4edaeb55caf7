"""Paths into a message, such as `ne.cell`, `fields.L.Thrp.bits.DL`, `values[0]` and `pm.*`."""

import re
from typing import Any

ABSENT: Any = object()


def dotted(path: str) -> str:
    """`values[0]` is `values.0`, and `cells[].id` is `cells.id`."""
    return re.sub(r"\[(\d+|\*)\]", r".\1", path.replace("[]", ""))


def find(node: Any, path: str) -> Any:
    """What is at a dotted path, or `ABSENT`. A key with a dot in it wins over a path."""
    if type(node) is dict:
        if path in node:
            return node[path]
        dot = path.find(".")
        while dot >= 0:
            inner = node.get(path[:dot])
            if inner is not None and (found := find(inner, path[dot + 1 :])) is not ABSENT:
                return found
            dot = path.find(".", dot + 1)
    elif type(node) is list:
        index, _, rest = path.partition(".")
        if index.isdecimal() and int(index) < len(node):
            return find(node[int(index)], rest) if rest else node[int(index)]
    return ABSENT


class Pattern:
    """One `--value-field`. In the field, `*` stands for any text, dots included."""

    def __init__(self, kpi: str, field: str) -> None:
        self.kpi, self.field, self.path = kpi, field, dotted(field)
        self.is_wild = "*" in field

    def kpi_of(self, name: str) -> str | None:
        """None if it does not match. `dl_*=pm.dl.*` makes `dl_bytes` of `pm.dl.bytes`."""
        if name == self.field or (name == self.path and not self.is_wild):
            return self.kpi
        if not self.is_wild:
            return None
        for spelling in (self.field, self.path):
            if (matched := _under_stars(spelling, name)) is not None:
                if self.kpi == self.field:
                    return name
                return (self.kpi if "*" in self.kpi else f"{self.kpi}.*").replace("*", matched)
        return None

    def leads_into(self, prefix: str) -> bool:
        """Whether a path that starts so could match."""
        head = self.path.partition("*")[0]
        return head.startswith(prefix) or (self.is_wild and prefix.startswith(head))


def _under_stars(pattern: str, name: str) -> str | None:
    """From the first star to the last. A regular expression could backtrack for ever."""
    head, *middle, tail = pattern.split("*")
    if len(name) < len(head) + len(tail) or not (name.startswith(head) and name.endswith(tail)):
        return None
    matched = rest = name[len(head) : len(name) - len(tail)]
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return None
    return matched
