"""A second model on the same samples. It is scored and explained, but decides nothing."""

import math
import zlib

import msgspec
import numpy as np

from gafcast.analyzer.explain.correlation import READING, read_alone
from gafcast.analyzer.kinds import keep_in_range
from gafcast.daemon.engine import served_model
from gafcast.models.leads.plan import KeyedStage, Leads
from gafcast.models.model import Inputs, Model
from gafcast.models.runtime.arrays import Bools, Floats, Ints, Records, fields
from gafcast.models.runtime.compiled import compiled
from gafcast.models.runtime.durations import WEEK

MEMORY, LEAST_MEMORY = WEEK, 1000  # of the errors, and in samples: both must face today's traffic
FEWEST_SCORED = 100  # forecasts, before a series counts
MOST_RATIO = 10.0  # either way, so that one nearly flat series cannot sway the fleet's mean
LEAST_GAIN = 0.02  # of the error; less is not worth a change of model
SURE = 3.0  # standard errors

# The shadow's side of one forecast. Its `forecast` is NaN while the window warms.
SHADOWED = fields(forecast="f8", reading=READING)

# Sums are over the forecasts that both models made, and fade with MEMORY.
COMPARED = fields(
    key="i8",
    pair="i8",  # tells which two models they are of
    time="i8",  # being forecast
    served="f8",  # the forecast of the model in service
    latest=SHADOWED,  # its `reading` is the last explained one
    scored="i8",
    weight="f8",
    served_error="f8",
    error="f8",
    squared_gap="f8",  # between the two errors
)


class Verdict(msgspec.Struct, frozen=True):
    """Those of several engines add up."""

    series: int = 0  # with enough scored forecasts, and some error
    wins: int = 0  # on which the shadow's error is lower
    forecasts: int = 0
    log_ratios: float = 0.0  # of its error to the other's, summed over series
    variances: float = 0.0  # of those

    def __add__(self, other: "Verdict") -> "Verdict":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Verdict(*map(sum, pairs))

    @property
    def ratio(self) -> float | None:
        """The shadow's error over that of the model in service, as a geometric mean."""
        return math.exp(self.log_ratios / self.series) if self.series else None

    @property
    def outcome(self) -> str:
        """`better`, `worse`, `even`, or `undecided` while chance could explain the gap."""
        if not self.series:
            return "undecided"
        gap, doubt = self.log_ratios / self.series, SURE * math.sqrt(self.variances) / self.series
        if abs(gap) > max(LEAST_GAIN, doubt):
            return "better" if gap < 0 else "worse"
        return "even" if doubt <= LEAST_GAIN else "undecided"

    @property
    def sentence(self) -> str:
        if self.ratio is None:
            return f"No verdict yet: a series needs {FEWEST_SCORED} forecasts from both models."
        opening = {
            "better": "The shadow is better",
            "worse": "The shadow is worse",
            "even": "The two are about even",
            "undecided": "Too early to tell",
        }[self.outcome]
        gap = f"{abs(self.ratio - 1):.1%} {'less' if self.ratio < 1 else 'more'}"
        return (
            f"{opening}: it has {gap} error than the model in service over {self.forecasts:,} "
            f"forecasts, and less on {self.wins:,} of {self.series:,} series."
        )


class Shadow(KeyedStage):
    state = ("series",)

    def __init__(self, wanted: bool) -> None:
        self.model: Model | None = None
        self.keys = {"series": np.ones(int(wanted), np.int64)}
        self.series = np.zeros((0, int(wanted)), COMPARED)

    def update(
        self, served: Model, inputs: Inputs, due: Ints, forecasts: Floats, normal: Bools
    ) -> Records:
        """Of SHADOWED, [rows, 1]; no column without `--shadow`. It explains the rows `due`."""
        made = np.zeros((len(inputs.rows), self.series.shape[1]), SHADOWED)
        if self.model is None or not made.size:
            return made
        made["forecast"] = np.nan
        own = served_model.forecast(self.model, inputs, Leads(), ()).paths
        keep_in_range(inputs.rows, own)
        made["forecast"][inputs.chosen, 0] = own[inputs.chosen, 0]
        attributions = served_model.attribute(self.model, inputs.only(due))
        made["reading"][:, 0] = read_alone(inputs.rows, inputs.measured, due, attributions)
        _compare(inputs.rows, forecasts, made[:, 0], normal, self._pair(served), self.series)
        return made

    def compared(self, served: Model, series: Ints | slice) -> Records:
        """Copies of COMPARED, which are zero for a series that these two have not yet met."""
        records: Records = self.series[series, 0].copy()
        records[records["pair"] != self._pair(served)] = np.zeros((), COMPARED)
        return records

    def _pair(self, served: Model) -> int:
        return 1 + zlib.crc32(f"{served.digest} {self.model and self.model.digest}".encode())


def error_ratios(compared: Records) -> Floats:
    """The shadow's error over the other's, by series. NaN with too few forecasts, or no error."""
    larger = np.maximum(compared["error"], compared["served_error"])
    least = (
        np.where((compared["scored"] >= FEWEST_SCORED) & (larger > 0), larger, np.nan) / MOST_RATIO
    )
    ratios: Floats = np.maximum(compared["error"], least) / np.maximum(
        compared["served_error"], least
    )
    return ratios


def verdict_on(compared: Records) -> Verdict:
    ratios = error_ratios(compared)
    judged, ratios = compared[np.isfinite(ratios)], ratios[np.isfinite(ratios)]
    larger = np.maximum(judged["error"], judged["served_error"])
    return Verdict(
        len(judged),
        int((ratios < 1).sum()),
        int(judged["scored"].sum()),
        float(np.log(ratios).sum()),
        float((judged["squared_gap"] / larger / larger).sum()),
    )


@compiled
def _compare(
    rows: Records, served: Floats, made: Records, normal: Bools, pair: int, states: Records
) -> None:
    for i in range(len(rows)):
        row, state = rows[i], states[rows[i].series, 0]
        if state.pair != pair:
            state.key, state.pair, state.latest = 1, pair, made[i]
            state.scored = state.weight = state.served_error = state.error = state.squared_gap = 0
        elif row.advance == 1 and normal[i] and not math.isnan(state.latest.forecast):
            error, other = abs(row.value - state.latest.forecast), abs(row.value - state.served)
            kept = 1 - min(row.step / MEMORY, 1 / LEAST_MEMORY)
            state.scored, state.weight = state.scored + 1, kept * state.weight + 1
            state.error = kept * state.error + error
            state.served_error = kept * state.served_error + other
            state.squared_gap = kept**2 * state.squared_gap + (error - other) ** 2
        state.time, state.served = row.time + row.step, served[i]
        state.latest.forecast = made[i].forecast
        if made[i].reading.explained:
            state.latest.reading = made[i].reading
