"""Recognises a series' kind from its own past, and lets later samples overturn that.

| Kind    | Is a series that                                                                   |
|---------|------------------------------------------------------------------------------------|
| counter | only rises, but for resets                                                         |
| success | stays within a tenth of 1 or of 100, or jumps about under that top and reaches it   |
| failure | is small, and jumps about with no level or daily cycle to speak of                  |
| load    | moves smoothly, and stops dead at 1 or at 100                                       |

A wrong guess must not hide an outage, so whatever is in doubt is a volume.
"""

from gafcast.models.runtime.arrays import Record, fields
from gafcast.models.runtime.compiled import subroutine
from gafcast.models.runtime.durations import DAY, WEEK

VOLUME, COUNTER, SUCCESS, FAILURE, LOAD = range(5)

MEMORY, LEAST_MEMORY = WEEK, 100  # of the means below, in time and in samples
FEWEST = 24  # samples; most rules also wait for a day, since any hour of traffic looks level
# Real ratios pass their top now and then: shares of the samples that may, to become a success
# rate, to stay one, and for a load.
STRAYS, MOST_STRAYS, LOAD_STRAYS = 0.05, 0.25, 0.002
WELL_OVER, IN_A_ROW = 1.05, 3  # times the top, and samples so far out that show it to be none
NEAR_TOP, AT_TOP = 0.9, 0.97  # shares of the top; a series that never left the second needs no day
MOSTLY, STILL = 0.9, 0.5  # of the samples near the top, to become a success rate and to stay one
LEAST_LOAD = 0.1  # its mean, as a share of its top: less is a count that is mostly 0 or 1
FULL_SAMPLES = 3  # exactly at the top: a series that is scaled by its maximum has one
SMALL = 5.0  # the mean of a failure KPI at most: a percentage, or a count
# The mean move over the mean distance from the mean. White noise has 1.4, real failure rates
# about 1, and real volumes under 0.8. The second figure is the least move, as a share of the mean.
ROUGH, WHITE = (0.85, 0.25), (1.2, 0.17)
WHITE_SAMPLES = 96  # before which a small, noisy volume can look white by chance
# A rough series is no volume only if zero is ordinary: it has lately had this many zeros that came
# straight back, which an outage's do not. A very rough one needs fewer, and no day.
BRIEF_ZEROS, VERY_ROUGH = 1.5, (1.15, 0.4, 0.5)
GLITCH = 5.0  # times the usual size that a sample counts for: one wild value would look rough
RISES_IN_A_DAY, RISES = 24, 48  # with no fall; the second, if ragged, is enough in a new series
RAGGED = 0.01  # of a rise: the least change from the one before that is not rounding
LONGEST_AGE = 4 * WEEK  # a series must have risen for half of its age, since a filled gap rises too
RESET_AFTER = 6  # rises, after which a fall to under half is a reset and not a counter's fault
FALLS, FALL_FADING = 2.5, 0.97  # recent falls that overturn a counter; what a rise leaves of them

EVIDENCE = fields(
    previous="f8",
    age="f4",  # milliseconds, as are the next three
    rising="f4",
    held="f4",  # the kind
    doubted="f4",
    rise="f4",  # the latest
    falls="f4",
    size="f4",  # the usual value that is not zero
    mean="f4",
    spread="f4",
    move="f4",
    clipped="f4",  # the previous sample, as those three saw it
    negative="f4",  # shares of the samples
    brief_zeros="f4",
    over=("f4", 2),  # past 1, past 100
    near=("f4", 2),
    count="i4",
    rises="u2",
    turns="u2",  # rises that broke the trend of the rises before
    full=("u1", 2),
    over_in_a_row=("u1", 2),
    left_top=("u1", 2),
    since_reset="u1",
    zeros="u1",  # in a row
    steeper="?",
    ever_fell="?",
    kind="u1",
)


@subroutine
def top_of(evidence: Record) -> int:
    return 100 if _is_percent(evidence) else 1


@subroutine
def _is_percent(evidence: Record) -> bool:
    return bool(evidence.over[0] > MOST_STRAYS or evidence.over_in_a_row[0] >= IN_A_ROW)


@subroutine
def recognise(evidence: Record, value: float, share: float, step: int) -> int:
    """`share` is the value too, unless that is a ratio of too few attempts to go by."""
    if evidence.count:
        _follow_rises(evidence, value, step)
    evidence.previous, evidence.count = value, min(evidence.count + 1, 1 << 30)
    evidence.age = min(evidence.age + step, LONGEST_AGE)
    rate = max(1 / evidence.count, min(step / MEMORY, 1 / LEAST_MEMORY))
    evidence.negative = _towards(evidence.negative, value < 0, rate)
    if value >= 0:  # a mark for "no data" says nothing
        _follow_tops(evidence, share, rate)
        _follow_texture(evidence, value, rate)

    kind: int = evidence.kind
    seems = _seems(evidence)
    evidence.doubted = 0 if seems == kind else evidence.doubted + step
    # A fault makes a rate look unlike itself, and must be over before that is believed.
    sudden = kind <= COUNTER or seems == COUNTER or (kind != FAILURE and not _has_top(evidence))
    if seems != kind and (sudden or evidence.doubted > evidence.held):
        evidence.kind, evidence.held, evidence.doubted = seems, 0, 0
        return seems
    if seems == kind:
        evidence.held = min(max(evidence.held + step, min(evidence.age, DAY)), MEMORY)
    return kind


@subroutine
def _towards(mean: float, found: bool, rate: float) -> float:
    """Never so near zero as to be a denormal number, which is slow."""
    return mean + rate * (found - mean) if found or mean > 1e-6 else 0.0


@subroutine
def _follow_rises(evidence: Record, value: float, step: int) -> None:
    rise = value - evidence.previous
    if rise > 0:
        steeper = rise > evidence.rise
        turned = steeper != evidence.steeper and abs(rise - evidence.rise) > RAGGED * rise
        evidence.turns += int(turned and evidence.rises < RISES)
        evidence.rises, evidence.rise = min(evidence.rises + 1, RISES), rise
        evidence.since_reset, evidence.steeper = min(evidence.since_reset + 1, RESET_AFTER), steeper
        evidence.falls = evidence.falls * FALL_FADING if evidence.falls > 0.01 else 0.0
    elif rise < 0:
        if not (evidence.since_reset == RESET_AFTER and 0 <= 2 * value < evidence.previous):
            evidence.falls, evidence.ever_fell = min(evidence.falls + 1, 2 * FALLS), True
            evidence.rises = evidence.turns = evidence.rising = 0
        evidence.since_reset = 0
    evidence.rising = min(evidence.rising + step, LONGEST_AGE)


@subroutine
def _follow_tops(evidence: Record, value: float, rate: float) -> None:
    for at, top in ((0, 1.0), (1, 100.0)):
        over = value > top
        evidence.over[at] = _towards(evidence.over[at], over, rate)
        evidence.near[at] = _towards(evidence.near[at], NEAR_TOP * top <= value <= top, rate)
        in_a_row = min(evidence.over_in_a_row[at] + 1, IN_A_ROW)
        evidence.over_in_a_row[at] = in_a_row if value > WELL_OVER * top else 0
        evidence.left_top[at] |= not AT_TOP * top <= value <= top
        if value == top:
            evidence.full[at] = min(evidence.full[at] + 1, 255)
        elif over:
            evidence.full[at] //= 2


@subroutine
def _follow_texture(evidence: Record, value: float, rate: float) -> None:
    clipped = min(value, GLITCH * evidence.size) if evidence.size else value
    brief = value > 0 and 0 < evidence.zeros <= 2
    if brief or evidence.brief_zeros > 0.01:
        evidence.brief_zeros += int(brief) - evidence.brief_zeros * rate / 2
    evidence.zeros = min(evidence.zeros + 1, 255) if value == 0 else 0
    if value:
        evidence.size += (max(rate, 0.05) if evidence.size else 1.0) * (clipped - evidence.size)
    if clipped or evidence.mean > 1e-20:
        evidence.mean += rate * (clipped - evidence.mean)
        evidence.spread += rate * (abs(clipped - evidence.mean) - evidence.spread)
        evidence.move += rate * (abs(clipped - evidence.clipped) - evidence.move)
    evidence.clipped = clipped


@subroutine
def _has_top(evidence: Record) -> bool:
    at, strays = int(_is_percent(evidence)), MOST_STRAYS if evidence.kind == SUCCESS else STRAYS
    under = evidence.over[at] <= strays and evidence.over_in_a_row[at] < IN_A_ROW
    return bool(under and evidence.negative <= STILL)


@subroutine
def _seems(evidence: Record) -> int:
    if _is_counter(evidence):
        return COUNTER
    if evidence.count < FEWEST or not (
        evidence.mean <= 100 * WELL_OVER and evidence.negative <= STILL
    ):
        return VOLUME
    at, top, bounded = int(_is_percent(evidence)), top_of(evidence), _has_top(evidence)
    if bounded and not evidence.left_top[at]:
        return SUCCESS
    small, jumps = evidence.mean <= SMALL, _moves_more(evidence, VERY_ROUGH[0], VERY_ROUGH[1])
    if small and jumps and evidence.brief_zeros > VERY_ROUGH[2] and not evidence.full[at]:
        return FAILURE
    if evidence.age < DAY or (evidence.negative > STRAYS and evidence.kind == VOLUME):
        return VOLUME
    rough = evidence.move > ROUGH[0] * evidence.spread
    fills = bounded and evidence.full[at] >= FULL_SAMPLES
    near = evidence.near[at] >= (STILL if evidence.kind == SUCCESS else MOSTLY)
    if (bounded and near) or (fills and rough and 2 * evidence.mean >= top):
        return SUCCESS
    white = _moves_more(evidence, WHITE[0], WHITE[1]) and evidence.count >= WHITE_SAMPLES
    zeros = evidence.brief_zeros >= BRIEF_ZEROS
    if small and (white or (zeros and _moves_more(evidence, ROUGH[0], ROUGH[1]))):
        return FAILURE
    stops = fills and evidence.over[at] <= LOAD_STRAYS and evidence.mean >= LEAST_LOAD * top
    return LOAD if stops and not (rough or zeros) else VOLUME


@subroutine
def _moves_more(evidence: Record, spreads: float, means: float) -> bool:
    return bool(evidence.move > max(spreads * evidence.spread, means * evidence.mean))


@subroutine
def _is_counter(evidence: Record) -> bool:
    if evidence.kind == COUNTER:
        return bool(evidence.falls < FALLS)
    # A smooth volume rises for half a day, but then its rises grow and shrink smoothly too.
    ragged = evidence.rises == RISES and 3 * evidence.turns >= RISES and not evidence.ever_fell
    steady = evidence.rises >= RISES_IN_A_DAY and evidence.rising >= max(DAY, evidence.age / 2)
    return bool((ragged or steady) and evidence.falls < FALLS)
