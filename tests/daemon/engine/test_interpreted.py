"""With NUMBA_DISABLE_JIT=1 the engine runs as Python, for a debugger or for coverage."""

import json
import os
import subprocess
import sys

import msgspec
import numpy as np

from tests.streams import engine_with, feed, traffic

FIGURES = "forecast", "lower", "upper", "strength", "shift", "focus", "chance"


def outcome():
    """Hourly, so that few samples span days. They hold a glitch, a gap, an outage and a drop."""
    values = traffic(20 * 420, noise=0.04)[::20]
    values[150] *= 10
    values[200:203] = np.nan
    values[300:310] = 0
    values[380:] *= 0.2
    engine = engine_with(
        window=24, horizon=4, quantiles=0.9, step="1h", ahead="6h", limit="value>900"
    )
    output = feed(engine, values, 20 * np.arange(len(values)))
    frame = output.forecasts.frame()
    events = json.loads(msgspec.json.encode(output.events))  # as every output does
    return {
        "figures": np.c_[frame.select(FIGURES).to_numpy(), output.forecasts.paths].tolist(),
        "events": [[event["kind"], event["state"], event["id"]] for event in events],
    }


def test_the_engine_gives_the_same_results_without_the_compiler():
    command = sys.executable, "-m", "tests.daemon.engine.test_interpreted"
    printed = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    interpreted, compiled = json.loads(printed), outcome()
    assert {"outage", "drop"} <= {kind for kind, *_ in compiled["events"]}
    assert interpreted["events"] == compiled["events"]
    np.testing.assert_allclose(interpreted["figures"], compiled["figures"], rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    print(json.dumps(outcome()))
