"""The constants of the network stage."""

from gafcast.models.runtime.durations import DAY, HOUR, MINUTE, WEEK

# ---- Waiting for partitions. Wall-clock times, as digests state them. ----
IDLE_WAIT = 5_000  # ms for one with nothing to read; a producer's batches are closer than this
LAG_WAIT = 2 * MINUTE  # for one that is behind or has no daemon; longer than a failover
PAUSE_WAIT = MINUTE  # with nothing to read, after which a slot that most series have is complete
LEADING_SHARE = 0.1  # of the series must have reached a time: fewer may have a wrong clock
FAR_AHEAD, FAR_AHEAD_STEPS = DAY, 24  # both past its partition's clock: the time is wrong

# ---- Beginning together ----
# A drop is dated up to 6 samples back. Two steps are always allowed, for a fault between slots.
TOGETHER_STEPS, TOGETHER_LEAST_STEPS, TOGETHER_MOST = 6, 2, HOUR
RAGGED = 2  # times that, over which the onsets of one problem may spread
YOUNG_SLOTS = 12  # after its last onset, in which a problem may still merge: twice the above
STRONG_SHARE = 1 / 3  # of the expected level left, or less: noise seldom does that
# Onsets to expect by chance, until the network has shown its own rate.
WEAK_EVERY = WEEK // 2  # at each series: the default --warnings-per-week, in one direction
STRONG_EVERY = 30 * DAY  # at each station
RATE_MEMORY, RATE_SLOTS = 2 * DAY, 50  # both
GUESS_WEIGHT = 0.25  # of that memory, so that a storm in the first hours is not taken for the rate
MOST_BY_CHANCE = 0.2  # of the stations in one slot; more is a storm, and must not raise the rate

# ---- Which stations are one problem. Any of these lets a group be considered. ----
MAJORITY = 0.5  # of it is affected
MANY_STATIONS = 8  # are, whatever its size
FEW_STATIONS, FEW_SHARE = 3, 0.25  # both; with no labels to go by, the first alone
COINCIDENCE, LEAST_SHARE = 0.05, 0.08  # unrelated faults would fall in one such group this seldom
WEAK_LIFT = 4  # times as many weak onsets as chance gives; real traffic bunches them
STRONG_STATIONS = 1 / 3  # of a problem's have a strong incident, or one that pages is not of it
MOSTLY = 0.6  # of a group is down, in three parts or more: one problem, however neat the parts
NEIGHBOURHOOD = 10  # times the stations that are out: as far as their traffic can spread

# A station with many KPIs seldom has all of them quiet for long. Its minor problem stays open for
# this many samples after its last incident, so that the next one is no new ticket.
HOLD_SLOTS, HOLD_KPIS = 9, 10

# ---- Severity ----
CRITICAL_KPI_SHARE = 0.25  # of a station's KPIs are critical, if none of them is a main one
SILENT_STATIONS = 10  # stop together: a collector, and so a blind spot that should wake someone
SLEEPING_SHARE, SLEEPING_TIME, SLEEPING_SAMPLES = 0.2, HOUR, 2  # of the usual traffic, for both
SLEEPING_EVIDENCE = 9.0  # samples over their variance: a fall to a fifth is then about 5 noises
SLEEPING_SURE = 4  # samples, which are enough however noisy

# ---- Pooled losses ----
POOL_STATIONS = 5  # at least; fewer are little steadier than one
POOL_SAMPLES = 6  # the longest stretch that is compared with what came before
POOL_LEARNING, POOL_LEARNING_SAMPLES = DAY, 48  # both, before a pool is judged
POOL_RATE = 0.15  # a sample's weight in the level that went before
POOL_MOST_RATIO = 2.5  # of its usual level, that a burst at one station counts for
POOL_LEAST_NOISE = 0.02  # so that no one steady station outweighs its area
POOL_STEADY_NOISE = 0.35  # under which a fall to a fifth is a collapse, and not a small count
POOL_BREADTH = 0.4  # of the stations must be down: fewer have a cause of their own
POOL_MEMORY = WEEK  # of its noise
POOL_LIMIT, NETWORK_LIMIT = (
    4.2,
    3.8,
)  # noises; there are many areas, and one network
DEFAULT_WARNINGS = 3.0  # a week: the --warnings-per-week that those limits go with
POOL_MARGIN = 0.6  # noises more, for each factor of e fewer
POOL_LEAST_LOSS = 0.12  # less is not worth a ticket, however steady the area
POOL_OWN_SHARE = 0.4  # of it must be the area's own fall, and not a rise of the rest
POOL_CRITICAL_LOSS = 0.6  # of the traffic
POOL_CALM = 3  # samples in a row with under half of the loss, which end it
POOL_SETTLES = DAY  # after which it is the new normal: the series' usual levels have followed

# ---- Memory ----
REMEMBERED_CLOSES = 50_000  # a crash repeats one step of a partition, which has fewer
RESTATE_SLOTS = 100  # between a partition's repeats of a name, and of its open incidents
