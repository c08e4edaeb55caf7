"""The detectors' tuning constants, each with its unit and its reason."""

import numpy as np

from gafcast.models.runtime.durations import HOUR

# --- Shift ---

SHIFT_RATE = 0.15  # an explained step: one jump must be great, a few in a row need not be
SHIFT_LIMIT = 1.5  # times the usual day's peak; a few times a month at most, on real traffic
SHIFT_CALM = 0.7  # of that peak, under which it is calm
SHIFT_CALM_TIME = 2 * HOUR  # of calm ends it; less is only a lull
SHIFT_CALM_STEPS = (5, 60)  # explained steps that this time is kept within
SHIFT_FIRST_DAYS, SHIFT_MEMORY = 3, 14  # days of peaks: before the first event, and in the usual
SHIFT_DAY_STEPS = 100  # explained in a "day", which is longer where a real one holds fewer
SHIFT_SETTLE_STEPS = 160  # explained, after which it is the new normal
SHIFT_USUAL_STEPS = 500  # explained, in the usual shift that an event quotes: about a day

# --- Drift. A departure is in *spreads*: that trait's standard deviation from day to day. ---
# Each array is in the order strength, focus, lead, jitter, zigzag, hourly, rhythm.

# Spreads. Real traffic scores 1 less than once a month. Strength and focus have the longest tails,
# since they follow the model's weights.
DRIFT_LIMITS = np.array([7.0, 7.0, 5.0, 6.3, 5.5, 3.2, 5.5])
DRIFT_CALM = 0.5  # a score under it, for half a day, is a recovery
DRIFT_SETTLE_DAYS = 4  # after which it is the new normal; a long weekend is not
DRIFT_SKIPPED_DAYS = 1  # at the start, while the model is still finding its weights
DRIFT_FIRST_DAYS = 6  # in the baseline before there is a score: with those skipped, a whole week

# What real traffic's spreads are like. A series' own few days are weighed against these.
# They are also the least: a very regular series does not drift by a hair.
PRIOR_SPREADS = np.array([0.13, 0.13, 0.02, 0.025, 0.013, 0.07, 0.13])
PRIOR_DAYS = 2
PRIOR_STEPS = 288  # explained in those days; with fewer, the noise of single steps adds to them
STEP_SPREADS = np.array([0.6, 0.4, 0.24, 0.33, 0.28, 1.5, 0.6])
HOURLY_SPREAD = 0.15  # of its usual match, besides: a pattern is stronger on some days
# Where noise is nearly white, many weightings forecast equally well, and the model wanders among
# them for weeks. So the priors widen by this much for each e-fold of focus past FIRM_FOCUS.
FIRM_FOCUS = 3.0
WIDENINGS = np.array([0.6, 0.8, 15.0, 3.0, 1.0, 0.0, 0.2])
ROUGH_JITTER = 0.5  # from which a wandering weight adds nothing to it; its widening ends there
MOST_LEARNED, TRUSTED_DAYS = 5.0, 3  # spreads that one odd day counts for, after the first days

# A change of level moves most traits for days, until the attributions' baseline has caught up.
# That is the traffic's incident and no drift, so departures count for less as the day leans.
FREE_LEAN, LEAN_WEIGHTS = 0.5, np.array([1.0, 1.0, 4.0, 1.2, 0.0, 0.0, 1.4])
NEW_LEVEL_DAYS = 3  # after a new normal, in which days teach nothing
NEW_LEVEL_WIDENING = 1.3  # times the spreads, for those days
# Steps that are left out after each of an incident's, up to a window: they still hold its samples.
SKIP_AFTER_OUTAGE, SKIP_AFTER_INCIDENT = 30, 2

# --- Drift across the fleet ---

FLEET_LEAST_SERIES = 20  # of a KPI; the mean of fewer is little steadier than one series
FLEET_MOST_COUNTED = 5.0  # spreads, so that a few drifting series are not the fleet
FLEET_LIMIT = 1.2  # spreads of the mean departure; twenty unrelated series stay under it
FLEET_FIRST_LIMIT = 3.0  # until an earlier week has shown what the fleet's shared weekend does
FLEET_WEEK_SLACK = 3  # parts either side of the same time in an earlier week
FLEET_MEMORY_DAYS, FLEET_NEWS_DAYS = 28, 2  # of inputs: kept, and within which a change is news
ADWIN_GAIN = 4.0  # its bound has a term in its input's units; at this scale the variance decides
ADWIN_DELTA = 0.1  # its bound is loose, and FLEET_LIMIT keeps the alarms rare
