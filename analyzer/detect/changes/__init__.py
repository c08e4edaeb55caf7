"""Outages, drops and surges: changes of a series' level, told as incidents.

`zeros` has said what each zero means, and the seasonal model what is usual. Here `levels` scores
each sample, and `episodes` opens and closes incidents on the `limits` that each series sets.
"""

from typing import NamedTuple

import numpy as np

from gafcast.analyzer.detect.changes import episodes
from gafcast.analyzer.detect.changes.context import Context
from gafcast.analyzer.detect.changes.findings import traffic_notice
from gafcast.analyzer.detect.notices import Notice
from gafcast.models.runtime.arrays import Records
from gafcast.models.runtime.stage import Stage


class Changes(NamedTuple):
    standings: Records  # a `STANDING` for each row
    notices: list[Notice]


class LevelChanges(Stage):
    state = ("series",)

    def __init__(self, warnings_per_week: float) -> None:
        self.warnings_per_week = float(warnings_per_week)
        self.series = np.zeros(0, episodes.SERIES)

    def update(self, context: Context) -> Changes:
        standings = np.empty(len(context.rows), episodes.STANDING)
        reports = episodes.follow(self.series, *context, self.warnings_per_week, standings)
        return Changes(standings, [traffic_notice(context, report) for report in reports])
