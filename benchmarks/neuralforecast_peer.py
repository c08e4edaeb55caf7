"""neuralforecast's side of `benchmarks.network_speed`, run by a Python that has it installed.

Takes a job as JSON and the path of an array, and prints its result as JSON on the last line.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
import pytorch_lightning
import torch
from neuralforecast import NeuralForecast, models

NETWORKS = {
    "dlinear": (models.DLinear, {}),
    "lstm": (models.LSTM, {"encoder_n_layers": 1, "encoder_hidden_size": 50, "decoder_layers": 1}),
    "patchtst": (
        models.PatchTST,
        {"n_heads": 4, "hidden_size": 16, "linear_hidden_size": 128, "batch_normalization": True},
    ),
}
QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "enable_checkpointing": False,
    "num_sanity_val_steps": 0,
}


class Clock(pytorch_lightning.Callback):
    """CPU seconds of training before each validation, whose own time is left out."""

    def on_train_start(self, trainer, module):
        self.since, self.total, module.seconds = time.process_time(), 0.0, []

    def on_validation_start(self, trainer, module):
        if trainer.state.fn == "fit":
            self.total += time.process_time() - self.since
            module.seconds.append(self.total)

    def on_validation_end(self, trainer, module):
        self.since = time.process_time()


def forecaster(job, **options):
    network, sizes = NETWORKS[job["network"]]
    model = network(h=1, input_size=job["window"], **sizes, **QUIET, **job["options"], **options)
    return NeuralForecast([model], freq=1)


def frame(series):
    ids, times = np.indices(series.shape).reshape(2, -1)
    return pd.DataFrame({"unique_id": ids, "ds": times, "y": series.ravel().astype(np.float32)})


def train(job, values):
    """[CPU seconds, validation MAE] at each check."""
    peer = forecaster(job, callbacks=[Clock()])
    peer.fit(frame(values[None]), val_size=job["validation"])
    model = peer.models[0]
    errors = [float(error) for _, error in model.valid_trajectories]
    return list(zip(model.seconds, errors, strict=False))


def predict(job, windows):
    """The least CPU seconds of five, on series that it already holds as tensors."""
    peer = forecaster(job, max_steps=1, windows_batch_size=32)
    peer.fit(frame(np.c_[windows[:, :1], windows]))
    times = []
    for _ in range(5):
        began = time.process_time()
        forecasts = peer.predict()
        times.append(time.process_time() - began)
    assert len(forecasts) == len(windows)
    return min(times)


if __name__ == "__main__":
    torch.set_num_threads(1)
    job = json.loads(sys.argv[1])
    print(json.dumps({"train": train, "predict": predict}[job["task"]](job, np.load(sys.argv[2]))))
