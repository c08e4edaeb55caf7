"""The detectors' tuning constants, each with its unit and its reason."""

import numpy as np

from gafcast.models.runtime.durations import DAY, HOUR, MINUTE, WEEK

# --- Sudden changes. Levels are logarithms, and a *noise* is the usual error of a comparison. ---
# A pair has its first value up to FINE_STEP, its second from COARSE_STEP, and slides between them.

FINE_STEP, COARSE_STEP = 5 * MINUTE, HOUR
FAST_RATE = (0.4, 0.6)  # a sample's weight in the fast level
MEDIUM_RATE = (0.1, 0.1)  # in the medium one
SLOW_RATE = (0.0015, 0.01)  # and in the slow one
FAST_SHARE = (0.3, 0.38)  # of the expectation
MEDIUM_SHARE = (0.39, 0.3)  # likewise; the slow level has the rest
# How much of a change counts, when it has lasted 2 to 6 samples: most bursts are short.
TRUST = ((0.53, 0.62), (0.54, 1.0), (0.58, 0.7), (0.85, 0.8), (1.0, 0.8))
EXTREME_SHARE = (0.0, 0.4)  # of what its most extreme sample adds to its mean
EDGE_SHARE = (0.48, 0.3)  # of a change must be a real move at its start, and hold at its end
EDGE_SLACK = (0.0, 0.5)  # noises that this move may fall short by
PLAIN_RATE = (0.4, 0.9)  # a sample's weight in the level that such a move starts from
RAMP_RATE = (0.2, 0.1)  # a sample's weight in the ramp, which does not count as such a move
LAPSE = 0.25  # one sample may show less than this share of a change; with more, it is only spikes
MAX_LAG = 6.0  # noises that a slower level may trail a faster one, so a new level is soon adopted
ADOPTION = 40  # samples for which the slow level then hurries, to close the gap
WARM_UP = 24  # samples before the noise is known well enough to score
LONG_GAP = 10  # steps, after which the running levels are stale

NOISE_SAMPLES = 1000  # remembered by the series' noise: two days at 3 minutes
NOISE_CLIP = 4.0  # noises; beyond this a sample teaches no more
SINGLE_SHARE = (0.0, 1.0)  # of the noise that is the error of single samples
LOCAL_RATE = (0.05, 0.05)  # a sample's weight in the noise of the moment
HOURLY_RATE = (0.1, 0.055)  # a day's weight in the noise of each hour
HOURLY_SIDES = 0.7  # and the share of that which the hours beside it get, at coarse steps
LOCAL_SHARE = (0.17, 0.1)  # of the noise that is the moment's
HOURLY_SHARE = (0.17, 1.0)  # and the hour's
LOCAL_FLOOR = (0.67, 0.4)  # share of either that the noise is never under
SCATTER_FLOOR = 0.52  # and of the mean move between samples: a spiky series is not a flat one
LARGEST_MOVE = 1.0  # in level, that counts towards that move
LEAST_NOISE = 0.002  # in level: a flat series is given some

# --- Each series' limits, from the peaks of its score ---

PEAK_APART = 8  # samples; scores closer than this are one excursion
PEAK_CAP = 1.5  # limits; a real fault counts as no more, so a few of them blunt nothing
BURST = 8  # samples; an incident that is over by then was a burst, and counts in full
ENOUGH_PEAKS = 8.0  # to trust their count; a rarer limit is extrapolated from there
SPARE_PEAKS = 3.0  # beyond chance, before the count overrules the extrapolation
PEAK_TAIL = 0.2  # ten times rarer is 10**PEAK_TAIL times higher, as measured on real traffic
PEAK_MEMORY, PEAK_MEMORY_SAMPLES = 4 * WEEK, 2000  # whichever is longer
RECALIBRATE = 16  # samples between looks at the peaks
CAUTION_SAMPLES = 100  # limits start half as high again, while noise and profile are still rough

# A quiet series is not made to spend its warnings: a change must also be clear or material.
LEAST_SCORE = (1.65, 2.3)  # noises
CLEAR = (7.5, 5.0)  # noises, which Gaussian noise all but never reaches
CLEARLY_MATERIAL = (0.5, 0.41)  # in level, where it is not clear
FLOORS_PACE = 3.0  # those two reach their second values by 11 minutes, as chances grow fewer
MATERIAL = 0.4  # in level: a third lost, or half as much again
MATERIAL_SHARE = 0.01  # the same for a success rate: one point
ROUNDING = 1.5  # a count that changes by no more has moved by one, which must then be material
EAGER, EAGERNESS = 3.0, 0.4  # warnings a week past which the floors give way, and by what power

# --- Slides, which are measured from the usual level ---

USUAL_MEMORY = 2.0 * DAY  # long enough to see all of a slide that takes a day
USUAL_SHARE_MEMORY = 14.0 * DAY  # a success rate has no growth to follow
OTHER_SCALE = 300.0  # times between two units, past which levels in one say nothing in the other
USUAL_RATE = 0.1  # a sample, at most: for steps so long that this holds only a few
SLIDE, SLIDE_SPREADS = 0.7, 6.0  # in level and in mean distances, beyond every time of day
SLIDE_WITHIN_PROFILE = 1.6  # in level, so a fifth: from a time of the week that is well known
SLIDE_TIME, SLIDE_SAMPLES = 2 * HOUR, 3  # both must pass, so that a clock change is none

# --- An incident's course ---

BACK_SHARE = 0.4  # of the change may remain in a recovery
TOWARDS_USUAL = 0.1  # of a change must lie past the usual level, or it is only a way back
BACK_LIMITS = 0.6  # and no more than this share of the limit, if that is material
BACK_SAMPLES, FEWEST_BACK = 3, 2  # in a row; the latter after an outage, and at coarse steps
REFERENCE_MEMORY = 3 * HOUR  # after which the level just before it says no more than the usual one
WORSE, WORSE_SAMPLES = 0.7, 3  # in level, so twice as far; held for so long, it is worth an update
GAP_RATE = 0.2  # a sample's weight in how far it has gone
SETTLE, SETTLE_SAMPLES = DAY, 12  # both must pass before a level is the new normal
SETTLE_UNSEASONED = 3 * HOUR  # on the first day, when there is no profile to hold it against
SETTLE_CRITICAL = WEEK  # a page must not resolve itself while the fault stands
FORMER_MEMORY = WEEK  # after a new normal, in which a return to the old level is a recovery

CRITICAL_FACTOR = 10.0  # a change by this factor can be critical
CRITICAL_LIMITS = 1.5  # if it is also this far out for its series
SUDDEN_SHARE = 0.75  # of that factor, in level, must be one move, unless it leaves the profile
CRITICAL_LOSS = 0.37  # and, for a drop, leaves under this share of the usual value
CRITICAL_SAMPLES, CRITICAL_TIME = 5, 2 * HOUR  # and holds for either
EASED_TIME = 3 * HOUR  # well short of critical, before it is a warning again
LONGEST_DIP, DIP_MEMORY = 8 * HOUR, WEEK  # each one lengthens that hold as much again, for so long
MOST_DIPS = 5
COLLAPSE = 0.5  # of a usual success rate; one sample of an hour or more under it is an incident

ROUTINE_DAYS = 4  # looked back on, so that a Monday finds two working days
ROUTINE_GROWTH = 1.5  # a change more than this many times the earlier ones is another matter
SHARP, SHARP_NOISES = 0.7, 8.0  # in level and in noises: one sample's step that may be a routine
LEEWAY = 90 * MINUTE  # that a routine may move: a clock change in another zone, and some jitter

# --- Zeros ---

ZERO_MEMORY = 1000  # samples over which runs are counted: two days at 3 minutes
SIGNED_SHARE = 0.01  # of them that are negative, in a series that passes through zero
HABIT = 3  # runs in that memory from which zeros are a habit; one or two are faults
HABIT_DAYS = 3  # at the start, in which a habit needs no precedent
CHANCE = 1e-5  # a sample, that a habit makes a run too long: once in half a year at 3 minutes
HABIT_DOUBT = 5  # times the longest run that habit explains, before an outage is critical
LEAST_COUNT = 0.3  # the mean that a count is assumed to have, however small its values
COMMON_RUN = 4  # samples; where runs this long are usual, zeros are part of the level
LONGEST_GLITCH = 2 * HOUR  # one zero that covers more is an outage by itself
LONGEST_SLEEP = 8 * HOUR  # after which a possible first sleep is certainly an outage
LONGEST_DAILY_SLEEP = 20 * HOUR  # so that an outage of several days is not a daily habit
OVERSLEEP = 0.2  # of a usual sleep, besides the leeway
FIRST_HOURS = 3 * HOUR  # of traffic, before a lull can be told from a busy hour
RECENT_RATE = 0.2  # a value's weight in the level just before a run
LULL = 0.7  # share of the mean level under which a cell might be sent to sleep
LOW_TRAFFIC_SHARE = 0.03  # of the mean level, under which traffic may run out by itself
LONGEST_LOW_TRAFFIC = HOUR // 2  # and for how long
STEADY, STEADY_SAMPLES = HOUR, 3  # of traffic; an unusual run before both have passed is a relapse
FLAPPING = 4  # strikes in a chain of relapses: a lone zero is one, and a longer run two
IN_SERVICE, IN_SERVICE_SAMPLES = 6 * HOUR, 12  # of unbroken traffic: longer than a burst of errors
PLANNED_DAYS = 5  # in a row, that maintenance explains an outage; from then on it is a routine

# --- Scores and spikes. Sizes are in mean errors of the forecast. ---

SCORE_MEMORY = 30.0 * DAY  # of those means
ERROR_CLIP = 30.0  # mean errors that one sample counts for: bursts are part of what is normal
HOURLY_ERROR_RATE = 0.05  # a day's weight in the errors of each hour, at most
QUIETEST_HOUR = 0.1  # of the mean error, that an hour's is never taken to be under
LEAST_COUNT_ERROR = 0.3  # for whole numbers, so that a change of one is within the edge
INCIDENT_SCORE, OUTAGE_SCORE = 1.1, 2.0  # the least, while one stands
AFTERMATH_WEIGHT, AFTERMATH_FADE = 0.7, 0.85  # of a large error, taken off later ones; a sample
BEYOND_EDGE = 0.01  # of samples score over 1
FIRST_EDGE, LEAST_EDGE = 6.0, 4.0  # the latter is about where Gaussian noise has it
EDGE_GAIN = 50.0  # over the samples so far, is how far each one beyond the edge moves it
EDGE_STRIDE, LONGEST_EDGE_STRIDE = 0.0003, 0.2  # within these: slow, so that weeks can be compared
STRAIGHT = 1e-6  # of a value: what float32 leaves of a straight line's bend
LARGEST_SCORE = 1e6

SPIKE_SCORE = 2.4  # at the default sensitivity
SPIKE_CAUTION = 700.0  # samples; it is twice as high after so many, while the edge is still rough
SPIKE_SAMPLES = 3  # that it is given to open an incident instead
SPIKE_BACK = 0.5  # of it, under which it has come back and need not wait
SPIKE_AGAIN, SPIKE_MEMORY = 1.5, 2.0 * HOUR  # of its score, fading so: a burst of them is told once
RECORD_SCORE = 0.8  # is enough for a value outside the range of the last weeks
RANGE_SHARE = 0.05  # of the way to the end of that range, that any spike must go
RECORD_MARGIN = 0.14  # of that range, besides
RECORD_MEMORY = 45.0 * DAY  # over which that range fades
RECORD_AFTER = 2.0 * DAY  # of samples, before it is known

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
WIDENINGS = np.array([0.6, 0.8, 15.0, 3.0, 1.6, 0.0, 0.6])
ROUGH_JITTER = 0.5  # from which a wandering weight adds nothing to it; its widening ends there
MOST_LEARNED, TRUSTED_DAYS = 5.0, 3  # spreads that one odd day counts for, after the first days

# A change of level moves most traits for days, until the attributions' baseline has caught up.
# That is the traffic's incident and no drift, so departures count for less as the day leans.
FREE_LEAN, LEAN_WEIGHTS = 0.5, np.array([1.0, 1.0, 4.0, 1.2, 0.0, 0.0, 1.4])
NEW_LEVEL_DAYS = 3  # after a new normal, in which days teach nothing
NEW_LEVEL_WIDENING = 1.3  # times the spreads, for those days
# Steps that are left out after each of an incident's, up to a window: they still hold its samples.
SKIP_AFTER_OUTAGE, SKIP_AFTER_INCIDENT = 30, 2

# --- A drift's cause. Each is a logarithm of the last day over the usual; the clearest wins. ---

SMOOTHED, NOISIER = 0.15, 0.06  # of the moves between samples: shuffled noise adds only a little
CYCLE_LOST = 0.2  # of the daily swing
STALE = 0.1  # of a trained model's errors, beyond what those moves account for
WORSE_FORECASTS = 0.1  # of the errors; less is one day against another
CLEAR_SYMPTOM = 0.25  # with none as large, weights that have moved are likely to have wandered
UNEXPLAINED_WIDENING = 3.0  # times the spreads of the traits that follow those weights
LEAST_CYCLE = 0.05  # in level, and as a share: a swing under it is none
LARGEST_SYMPTOM = 2.0  # in level, that one sample counts for

# --- Drift across the fleet ---

FLEET_LEAST_SERIES = 20  # of a KPI; the mean of fewer is little steadier than one series
FLEET_MOST_COUNTED = 5.0  # spreads, so that a few drifting series are not the fleet
FLEET_LIMIT = 1.2  # spreads of the mean departure; twenty unrelated series stay under it
FLEET_FIRST_LIMIT = 3.0  # until an earlier week has shown what the fleet's shared weekend does
FLEET_WEEK_SLACK = 3  # parts either side of the same time in an earlier week
FLEET_MEMORY_DAYS, FLEET_NEWS_DAYS = 28, 2  # of inputs: kept, and within which a change is news
ADWIN_GAIN = 4.0  # its bound has a term in its input's units; at this scale the variance decides
ADWIN_DELTA = 0.1  # its bound is loose, and FLEET_LIMIT keeps the alarms rare
