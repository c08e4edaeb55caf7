"""How the diagnosis names planted causes.

python -m benchmarks.diagnosis --data DIR
"""

import numpy as np

from benchmarks.drift import groups, run, table
from benchmarks.incidents import Trace
from benchmarks.networks import options
from gafcast.analyzer.diagnose.diagnosis import ERRATIC, ORDINARY, UNLEARNED
from gafcast.analyzer.diagnose.observations import Run, verdicts
from gafcast.models.runtime.arrays import Floats

APART, LENGTH = 700, 30  # samples between planted stretches, and in each


def counts(trace: Trace, erratic: bool) -> Floats:
    """Large errors that were named rightly, and all of them."""
    random = np.random.default_rng(0)
    places = np.arange(2 * APART, len(trace.values) - LENGTH, APART)[:, None] + np.arange(LENGTH)
    values = trace.values.copy()
    if erratic:
        values[places] *= random.lognormal(0, 0.8, places.shape)
    else:
        values[places] *= random.choice([0.2, 5], (len(places), 1))
    served = Run.of(run([trace._replace(values=values)]).forecasts.records)
    slots = (trace.times[places if erratic else places[:, :3]] - trace.times[0]) // trace.step
    found = verdicts(served)[slots]
    right = ERRATIC if erratic else UNLEARNED
    return np.array([(found == right).sum(), (found != ORDINARY).sum()])


def main() -> None:
    row = table("Named rightly", "Steps: unlearned", "Noise: erratic")
    for name, traces in groups(options(__doc__).parse_args().data).items():
        totals = (sum(counts(trace, erratic) for trace in traces) for erratic in (False, True))
        row(name, *(f"{right / large:.0%}" for right, large in totals))


if __name__ == "__main__":
    main()
