"""The served SHAP estimator beside shap's KernelExplainer, both against permutation SHAP.

Windows are evenly spread over the last 20% of the Barcelona `down` traces. The baseline is flat, at
the median of the three days before.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import shap

from benchmarks.networks import barcelona, cut, trained, training_options
from gafcast.analyzer.explain.reference import reference_attributions
from gafcast.models import load_model
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.durations import DAY
from gafcast.models.trained.model import TrainedModel
from gafcast.models.training.recipes import recipe_for

PERMUTATIONS = 40  # in each of two independent halves, whose distance shows the convergence


def error(found: Floats, truth: Floats) -> float:
    """Relative L2, averaged over the windows."""
    return (np.linalg.norm(found - truth, axis=1) / np.linalg.norm(truth, axis=1)).mean()


def timed(explain: Callable[[Floats, Floats], Floats], windows: Floats, levels: Floats):
    """The values, and CPU milliseconds a window after a first call."""
    explain(windows[:1], levels[:1])
    began = time.process_time()
    values = explain(windows, levels)
    return values, (time.process_time() - began) / len(windows) * 1000


def compare(model: TrainedModel, windows: Floats, levels: Floats) -> str:
    def each(explain: Callable[[Floats, Floats], Floats]) -> Callable[[Floats, Floats], Floats]:
        return lambda windows, levels: np.array(
            [explain(w, np.full_like(w, level)) for w, level in zip(windows, levels, strict=True)]
        )

    def kernel(window: Floats, baseline: Floats) -> Floats:
        explainer = shap.KernelExplainer(model.predict, baseline[None])
        return explainer.shap_values(window, l1_reg=False, silent=True)

    def permuted(seed: int) -> Floats:
        explain = partial(
            reference_attributions, model.predict, permutations=PERMUTATIONS, seed=seed
        )
        return each(explain)(windows, levels)

    halves = permuted(1), permuted(2)
    truth = np.mean(halves, 0)
    ours, our_time = timed(lambda *both: model.shap_values(*both).values, windows, levels)
    theirs, their_time = timed(each(kernel), windows, levels)
    return (
        f"{model.name:12} served {error(ours, truth):.1%} in {our_time:.1f} ms, "
        f"KernelExplainer {error(theirs, truth):.1%} in {their_time:.0f} ms: "
        f"{their_time / our_time:.0f} times less CPU (the truth is within {error(*halves) / 2:.1%})"
    )


def main() -> None:
    parser = training_options(__doc__)
    parser.add_argument("--model", type=Path, action="append", help="default: train both")
    parser.add_argument("--windows", type=int, default=8, help="from each trace")
    given = parser.parse_args()
    traces = barcelona(given.data)
    models = [load_model(path) for path in given.model or ()] or [
        trained(traces, network, recipe_for(network), given) for network in ("patchtst", "lstm")
    ]
    pasts = []
    for trace in traces:
        ends = np.linspace(cut(trace), len(trace.values), 2 * given.windows + 1, dtype=int)[1::2]
        pasts += [trace.values[end - 3 * DAY // trace.step : end] for end in ends]
    for model in models:
        windows = np.array([past[-model.window :] for past in pasts])
        print(compare(model, windows, np.median(pasts, axis=1)), flush=True)


if __name__ == "__main__":
    main()
