"""The error risk's effect on the 90% interval, with and without the correlation's features.

python -m benchmarks.risk --data DIR
"""

from typing import get_args

import numpy as np

from benchmarks.drift import groups, other_traces, run, table
from benchmarks.incidents import Trace, read
from benchmarks.networks import options
from gafcast.analyzer.diagnose.risk import Evidence
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.settings.engine import EngineSettings

COVERAGE = 0.9
SKIPPED = 600  # samples, in which the interval is still finding its width


def scored(trace: Trace, evidence: Evidence) -> tuple[float, float]:
    """The interval score once the width is scaled to cover exactly 90%, and the coverage before."""
    engine = Engine(EngineSettings(error_risk=evidence))
    records = run([trace], engine).forecasts.records[SKIPPED:]
    records = records[records["expected_upper"] > records["expected_lower"]]
    actual, forecast = records["observed"], records["expected"]
    below, above = forecast - records["expected_lower"], records["expected_upper"] - forecast
    needed = np.abs(actual - forecast) / np.where(actual > forecast, above, below).clip(1e-300)
    scale = np.quantile(needed, COVERAGE)
    lower, upper = forecast - scale * below, forecast + scale * above
    outside = (lower - actual).clip(0) + (actual - upper).clip(0)
    return float(np.mean(upper - lower + 2 / (1 - COVERAGE) * outside)), float(np.mean(needed <= 1))


def main() -> None:
    data = options(__doc__).parse_args().data
    nab = [read(path, "value", "") for path in sorted((data / "nab").glob("*.csv"))]
    row = table(
        "Interval score against `off`",
        "`errors`",
        "`correlation`",
        "Series where the correlation helps",
        "Coverage with `errors`",
    )
    for name, traces in (groups(data) | other_traces(data) | {"NAB": nab}).items():
        results = np.array(
            [[scored(t, evidence) for evidence in get_args(Evidence)] for t in traces]
        )
        ratios = results[:, 1:, 0] / results[:, :1, 0]
        means = (f"{mean:.3f}" for mean in np.exp(np.log(ratios).mean(0)))
        helps = f"{(ratios[:, 1] < ratios[:, 0]).sum()} of {len(traces)}"
        row(name, *means, helps, f"{results[:, 1, 1].mean():.1%}")


if __name__ == "__main__":
    main()
