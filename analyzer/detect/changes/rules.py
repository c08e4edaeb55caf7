"""What counts as a fault in each row. The kind of its KPI decides that."""

import numpy as np

from gafcast.analyzer.detect import tuning
from gafcast.models.runtime.arrays import Records, fields

RULES = fields(
    critical_above="f8",  # a surge to this value or more is critical; NaN asks for tenfold
    critical_ratio="f4",  # a drop to under this share of the usual value is critical
    low_is_bad="?",
    high_is_bad="?",
    share="?",  # a success rate, which matters by the point where traffic does by the third
    inconclusive="?",  # as a ratio of few attempts is: the row counts for nothing
)


def volume_rules(count: int, low_is_bad: bool = True, high_is_bad: bool = True) -> Records:
    rule = np.nan, 1 / tuning.CRITICAL_FACTOR, low_is_bad, high_is_bad, False, False
    return np.full(count, np.array(rule, RULES))
