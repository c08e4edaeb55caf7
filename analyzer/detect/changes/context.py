"""A block's rows, with what the stages before the detectors have found out about them."""

from typing import NamedTuple

from gafcast.models.runtime.arrays import Records


class Context(NamedTuple):
    rows: Records
    local: Records  # of LOCAL
    rules: Records  # of RULES
    meanings: Records  # of MEANING
    seasons: Records  # of SEASON
