"""The LSTM-against-Transformer article's task: Chicago's daily rides, window 30, split 80:20.

As in the article, the first test window lies wholly in the last 20%.
"""

from argparse import Namespace

import numpy as np

from benchmarks.networks import cut, examples, histories, trained, training_options
from gafcast.daemon.inputs.traces import History
from gafcast.models.training.recipes import recipe_for

WINDOW = 30
PERIODS = {"to 2019": {"until": "2020-01-01"}, "all years": {}}


def measure(rides: History, given: Namespace) -> dict[str, tuple[float, float]]:
    """MAE and RMSE, by model."""
    windows, targets = examples(rides.values, cut(rides) + WINDOW, WINDOW)
    past, following = examples(rides.values[: cut(rides)], WINDOW, WINDOW)
    fitted = np.linalg.lstsq(np.c_[past, np.ones(len(past))], following[:, 0])[0]
    forecasts = {
        "zero, as the article": np.zeros(len(windows)),
        "last value": windows[:, -1],
        "same day last week": windows[:, -7],
        "least squares": windows @ fitted[:-1] + fitted[-1],
    }
    for network in ("lstm", "transformer"):
        model = trained([rides], network, recipe_for(network, "article"), given)
        forecasts[network] = model.predict(windows)
    errors = {name: forecast - targets[:, 0] for name, forecast in forecasts.items()}
    return {name: (np.abs(e).mean(), np.sqrt(np.square(e).mean())) for name, e in errors.items()}


def main() -> None:
    given = training_options(__doc__).parse_args()
    for period, limit in PERIODS.items():
        (rides,) = histories(given.data / "cta.csv", value_field="total_rides", **limit)
        print(f"{period}, {len(rides.values):,} days")
        for name, (mae, rmse) in measure(rides, given).items():
            print(f"  {name:22} MAE {mae:9,.0f}   RMSE {rmse:9,.0f}", flush=True)


if __name__ == "__main__":
    main()
