"""`train --augment` against no augmentation, and against training on every large error.

python -m benchmarks.augment --data DIR [--model dlinear lstm] [--epochs N] [--seeds N]
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.drift import table
from benchmarks.incidents import read
from benchmarks.networks import cut, options
from gafcast.analyzer.diagnose.diagnosis import ORDINARY, UNLEARNED
from gafcast.analyzer.diagnose.observations import Run, factors, sudden_changes, verdicts
from gafcast.daemon.evaluation.misses import serve_training_part
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.inputs.traces.history import on_grid
from gafcast.models.runtime.arrays import Floats
from gafcast.models.trained.model import TrainedModel
from gafcast.models.training.augment import Augmentation
from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import train

TRACES = {
    "PobleSec `down` *": ("barcelona/PobleSec.csv", "down"),
    "LesCorts `down`": ("barcelona/LesCorts.csv", "down"),
    "one_cell": ("one_cell.csv", "datausage"),
}
DROP = 0.3  # of the level, is what a planted drop leaves
AFTER = 10  # forecasts scored after each change
POINTS = 150  # planted drops


def choices(run: Run) -> dict[str, Floats]:
    found = verdicts(run)
    return {
        "the diagnosis (`--augment`)": factors(run, found == UNLEARNED),
        "every large error": factors(run, found != ORDINARY),
    }


def errors(model: TrainedModel, history: History) -> Floats:
    """MAE on the last 20%: after planted drops, after its own sudden drops, and untouched."""
    window = model.window
    values = history.values[cut(history) - window :]

    def error(spans: Floats) -> float:
        spans = spans.reshape(-1, window + 1)
        spans = spans[np.isfinite(spans).all(1)]
        return np.abs(model.predict(spans[:, :-1]) - spans[:, -1]).mean() if len(spans) else np.nan

    # Each stretch gives the forecasts made after 1 to AFTER samples of the change.
    stretches = sliding_window_view(values, window + AFTER)
    planted = stretches[:: len(stretches) // POINTS].copy()
    planted[:, window - 1 :] *= DROP
    starts = sudden_changes(values)
    starts = starts[values[starts] < values[starts - 1]] - window + 1
    own = stretches[starts[(starts >= 0) & (starts < len(stretches))]]
    after = (error(sliding_window_view(each, window + 1, axis=1)) for each in (planted, own))
    return np.array([*after, error(sliding_window_view(values, window + 1))])


def compare(history: History, network: str, epochs: int, seed: int) -> dict[str, Floats]:
    """Each way's errors, as shares of the plain model's."""
    recipe = recipe_for(network, epochs=epochs, max_examples=8192)
    plain = train([history], network, recipe, seed=seed).model
    (run,) = serve_training_part(plain, [history])
    base = errors(plain, history)
    # What is left after a drop, for a model that follows it at once, is noise.
    shares = {"(following at once)": np.array([DROP * base[2] / base[0], np.nan, np.nan])}
    for way, found in choices(run).items():
        model = train([history], network, recipe, seed=seed, transform=Augmentation(found)).model
        shares[way] = errors(model, history) / base
    return shares


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--model", nargs="+", default=["dlinear", "lstm"])
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=2)
    given = parser.parse_args()
    row = table("Model", "Trace", "Chosen by", "After ×0.3", "After its own drops", "Untouched")
    for network in given.model:
        for name, (file, column) in TRACES.items():
            trace = read(given.data / file, column, name)
            history = on_grid((name, column), trace.step, trace.times, trace.values)
            runs = [compare(history, network, given.epochs, s) for s in range(given.seeds)]
            for way in runs[0]:
                changes = np.mean([run[way] for run in runs], 0) - 1
                cells = ("" if np.isnan(change) else f"{change:+.1%}" for change in changes)
                row(network, name, way, *cells)


if __name__ == "__main__":
    main()
