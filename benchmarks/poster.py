"""The AIChronoLens poster's Table I on the Barcelona `down` traces, and the default recipe.

Errors are at t+1 on the last 20%, standard-scaled by the first 80%.
"""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.networks import (
    STATIONS,
    WINDOW,
    barcelona,
    cut,
    examples,
    trained,
    training_options,
)
from gafcast.daemon.inputs.traces import History
from gafcast.models.networks import NETWORKS
from gafcast.models.runtime.arrays import Floats
from gafcast.models.training.recipes import recipe_for

RUNS = {"poster": ("dlinear", "patchtst", "lstm"), "default": tuple(NETWORKS)}


def scores(predict: Callable[[Floats], Floats], history: History) -> tuple[float, float]:
    windows, targets = examples(history.values, cut(history), WINDOW)
    errors = (predict(windows) - targets[:, 0]) / history.values[: cut(history)].std()
    return np.abs(errors).mean(), np.square(errors).mean()


def main() -> None:
    parser = training_options(__doc__)
    parser.add_argument("--recipe", choices=RUNS, action="append", help="default: both")
    parser.add_argument("--network", choices=NETWORKS, action="append", help="default: all")
    parser.add_argument(
        "--together", action="store_true", help="default recipe: one model for both"
    )
    given = parser.parse_args()
    traces = barcelona(given.data)

    def show(name: str, found: list[tuple[float, float]], remark: str = "") -> None:
        cells = (f"{mae:.4f} / {mse:.4f}" for mae, mse in found)
        print(f"{name:22}", *cells, remark, sep="   ", flush=True)

    print(f"{'MAE / MSE':22}", *(f"{name:15}" for name in STATIONS), sep="   ")
    show("last value", [scores(lambda windows: windows[:, -1], trace) for trace in traces])
    reference = None
    for recipe in given.recipe or RUNS:
        for network in (name for name in RUNS[recipe] if name in (given.network or NETWORKS)):
            began, found = time.process_time(), []
            together = given.together and recipe != "poster"
            for group in [traces] if together else [[trace] for trace in traces]:
                model = trained(group, network, recipe_for(network, recipe), given)
                found += [scores(model.predict, trace) for trace in group]
            remark = f"{time.process_time() - began:4.0f} s"
            errors = np.array(found)[:, 0]
            if (recipe, network) == ("poster", "dlinear"):
                reference = errors
            elif reference is not None:
                remark += f", MAE {(errors / reference).mean() - 1:+.1%} on the poster's DLinear"
            show(f"{network}, {recipe}", found, remark)


if __name__ == "__main__":
    main()
