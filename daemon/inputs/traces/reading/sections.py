"""Follows a table with no station column through sections, each with a title and the header."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from gafcast import InputError
from gafcast.daemon.inputs.parse.cells import quoted
from gafcast.daemon.inputs.traces import headings
from gafcast.daemon.inputs.traces.tables.header import TOP_ROWS, title_lines
from gafcast.daemon.inputs.traces.tables.table import Rows
from gafcast.models.runtime.arrays import Bools, Ints

_LABELLED = re.compile(r"\W*(?:(\w[\w ]{0,30}?) ?[:=\t]\s*([^\t,;]+).*|(\w[\w ]{0,30}) (\S+))")
# What differs between the pages, or the days, of one station.
_PASSING = re.compile(
    r"(?i)\b(\d{4}([-/.]\d\d?){2}T?|\d\d?[-/.]\w{1,3}[-/.]\d{4}|\d\d?/\d\d?/\d\d|20\d\d-\d\d\b)"
    r"|\d\d?(:\d\d)+( ?[AP]M)?|\b(page|part|week|day|rows|records)\W*\d+(\W*(of )?\d+)?"
    r"|\b(\d\d?\W)?(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|(sep(tem)?|octo?|nov(em)?|dec(em)?)(ber)?|(mon|tues|wednes|thurs|fri|satur|sun)day)"
    r"\b(\W+\d+)*"
)


class Sections:
    """A title such as `Cell: A1` names its section's station. Other titles must not differ."""

    def __init__(self, station: str, titles: tuple[str, ...]) -> None:
        self._opening = _station_in(titles)
        self._titles = {self._opening: _lasting(titles)}
        self._station = self._current = station
        self._pending: list[str] = []  # the lines since the last row of data

    @property
    def first(self) -> str | None:
        """The first section's station. It was read under the file's name, before others showed."""
        return self._opening if len(self._titles) > 1 else None

    def split(self, rows: Rows, timeless: Ints, headers: Ints) -> tuple[pl.Series | None, Bools]:
        """Each row's station, unless all are the file's own; and which rows are titles."""
        height = rows.cells.height
        titled, stations = np.zeros(height, bool), [self._current]
        runs = timeless - np.arange(len(timeless))  # the same for rows that follow each other

        def above(end: int, after: int) -> tuple[int, list[str]]:
            count = int(np.searchsorted(timeless, end))
            start = end - count + int(np.searchsorted(runs[:count], end - count))
            near = rows.cells[max(start, end - TOP_ROWS, after + 1) : end].rows()
            return start, [*(self._pending if start == 0 else []), *title_lines(near)]

        marks = [-1, *headers.tolist()]
        for previous, header in pairwise(marks):
            start, titles = above(header, previous)
            if self._enter(tuple(titles), rows.lines[header]):
                titled[start:header] = True
            stations.append(self._current)
        self._pending = above(height, marks[-1])[1][-TOP_ROWS:]
        if set(stations) == {self._station}:
            return None, titled
        return pl.Series(stations).gather(np.searchsorted(headers, np.arange(height))), titled

    def _enter(self, titles: tuple[str, ...], line: int) -> bool:
        """Whether the titles name a station."""
        name, lasting = _station_in(titles) if self._opening else None, _lasting(titles)
        known = self._titles.setdefault(name or self._opening, lasting)
        # A footer only adds lines, and a later page only drops some.
        new, gone = (
            [a[key] for key in a if key not in b] for a, b in ((lasting, known), (known, lasting))
        )
        if new and gone:
            raise InputError(
                f"line {line} starts a section titled {quoted(new[-1])}, after one titled "
                f"{quoted(gone[-1])}; title each as 'Station: NAME', or add a station column"
            )
        if name:
            self._current = self._station if name == self._opening else name
        return bool(name)


def _station_in(titles: tuple[str, ...]) -> str | None:
    found: dict[str, str] = {}
    for match in filter(None, map(_LABELLED.fullmatch, reversed(titles))):
        label, name = filter(None, match.groups())
        if not _PASSING.search(name):
            found.setdefault(label, name.strip())
    return next((found[label] for label in headings.suited(list(found), headings.STATION)), None)


def _lasting(titles: tuple[str, ...]) -> dict[str, str]:
    """Each title, by its words without dates and page numbers. Totals are not titles."""
    words = {" ".join(re.findall(r"\w+", _PASSING.sub("", title))): title for title in titles}
    return {key: title for key, title in words.items() if key and not re.match(headings.TOTAL, key)}
