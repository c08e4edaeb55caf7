"""The seasonal model's tuning constants. A *spread* is a bin's mean distance from its profile."""

from gafcast.models.runtime.durations import DAY, HOUR

DAY_RATE = 0.125  # a day: the daily profile remembers about eight
WEEK_RATE = 0.3  # a week: a weekday's deviation remembers about three
WEEKDAY_DOUBT = 3.0  # spreads; a deviation of this size is half believed, and small ones hardly
OFFSET_MEMORY = 1.0 * DAY  # of the level that the profiles ride on: less would swallow their shape
STEP = 0.7  # in level, so twofold, across two bins: a step in the profile, and not a ramp

SURPRISE = 6.0  # spreads; a bin that is further out teaches nothing, unless it comes again
SPREAD_DAYS = 10  # remembered by the spreads
LEAST_SPREAD = 0.002  # in level: a flat series is given some
STREAK_DAYS = 3  # of surprises at one time of day; one more is its new shape, not a long weekend
LASTING = 60 * HOUR  # of surprises on one side are a new level: more than a weekend, under a streak
RUN_MEMORY = 6 * HOUR  # at their end, which say what that level is

LOGARITHMIC = 3.0  # units; over it, levels are all but logarithms
LOG_UNIT = 0.02  # of the typical value; levels are logarithms down to about there
LINEAR_CROSSINGS = 0.1  # changes of sign a sample, at which the unit is the typical value itself
UNIT_MEMORY = 1000  # samples that the unit is chosen from: two days at 3 minutes
UNIT_SLACK = 3.0  # times off before the unit changes, since that rewrites every stored level
OTHER_UNIT = 1000.0  # times off for OTHER_UNIT_SAMPLES in a row is a change of unit upstream
OTHER_UNIT_SAMPLES = 6
BAD_START = 24  # samples; a change of unit this early shows that the first values were wrong
