"""Forecast, SHAP and correlation with DLinear: the whole engine, beside the method as published."""

import time
from pathlib import Path

import numpy as np
import shap
import torch
from pyts.image import GramianAngularField
from scipy.stats import pearsonr
from threadpoolctl import threadpool_limits

from benchmarks.networks import WINDOW, barcelona, examples, options
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.evaluation.serving import samples_of
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.engine import EngineSettings
from gafcast.models.runtime.arrays import Floats
from gafcast.models.torch_model import one_thread
from gafcast.models.trained.model import TrainedModel
from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import train

BACKGROUNDS = 100  # windows, as published
REPEATS = 3  # of which the least time counts


def published_cost(model: TrainedModel, history: History) -> float:
    """CPU seconds a window: KernelExplainer on the torch module, pyts, and `pearsonr` by row."""

    def predict(windows: Floats) -> Floats:
        with torch.inference_mode():
            batches = torch.tensor(windows).split(512)  # sized to stay in cache
            return torch.cat([model.forecaster(batch)[:, 0] for batch in batches]).numpy()

    windows, random = examples(history.values, WINDOW, WINDOW)[0], np.random.default_rng(0)
    explainer, costs = shap.KernelExplainer(predict, random.choice(windows, BACKGROUNDS)), []
    for window in random.choice(windows, REPEATS):
        began = time.process_time()
        values = explainer.shap_values(window, silent=True)
        for row in GramianAngularField().transform(window[None])[0]:
            pearsonr(row, values)
        costs.append(time.process_time() - began)
    return min(costs)


def engine_cost(model: TrainedModel, history: History) -> float:
    """CPU seconds an explained forecast, with the interval and every detector."""
    costs = []
    for _ in range(REPEATS):
        engine = Engine(EngineSettings.of(), model)
        engine.admit([history.key], np.array([history.step]))
        samples, began = samples_of(0, history, slice(0, None)), time.process_time()
        readings = engine.step(samples).forecasts.records["reading"]
        costs.append((time.process_time() - began) / readings["explained"].sum())
    return min(costs)


def measure(data: Path) -> tuple[float, float]:
    """Ours, then the published method's. How well the model is trained changes neither."""
    history = barcelona(data)[-1]
    model = train([history], "dlinear", recipe_for("dlinear", epochs=1)).model
    with one_thread(), threadpool_limits(1):
        return engine_cost(model, history), published_cost(model, history)


if __name__ == "__main__":
    ours, theirs = measure(options(__doc__).parse_args().data)
    print(f"gafcast {ours * 1e6:.2f} µs, as published {theirs:.2f} s: {theirs / ours:,.0f} times")
