"""neuralforecast's side of the races, run by `benchmarks.networks.ask_peer` in its own Python.

Takes a task's name and a job as JSON, reads arrays.npz, and prints JSON on the last line.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
import pytorch_lightning
import torch
from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import DistributionLoss, MQLoss

TRIAL_STEPS = 20
DRAWS = 2000  # from which DeepAR takes quantiles; its default of 100 adds 1% of loss

NETWORKS = {
    "deepar": (models.DeepAR, {"trajectory_samples": DRAWS}),
    "dlinear": (models.DLinear, {}),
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
    """CPU seconds of training at each validation, whose own time is left out, and at the end."""

    def on_train_start(self, trainer, module):
        self.since, self.total, module.seconds = time.process_time(), 0.0, []

    def on_validation_start(self, trainer, module):
        if trainer.state.fn == "fit":
            self.total += time.process_time() - self.since
            module.seconds.append(self.total)

    def on_validation_end(self, trainer, module):
        self.since = time.process_time()

    def on_train_end(self, trainer, module):
        module.seconds.append(self.total + time.process_time() - self.since)


def forecaster(job, **options):
    network, sizes = NETWORKS[job["network"]]
    model = network(h=1, input_size=job["window"], **sizes, **QUIET, **job["options"], **options)
    return NeuralForecast([model], freq=1)


def frame(series):
    ids = np.repeat(np.arange(len(series)), [len(values) for values in series])
    times = np.concatenate([np.arange(len(values)) for values in series])
    return pd.DataFrame({"unique_id": ids, "ds": times, "y": np.concatenate(series, dtype="f4")})


def train(job, values):
    """[CPU seconds, validation MAE] at each check."""
    peer = forecaster(job, callbacks=[Clock()])
    peer.fit(frame([values]), val_size=job["validation"])
    model = peer.models[0]
    errors = [float(error) for _, error in model.valid_trajectories]
    return list(zip(model.seconds[:-1], errors, strict=False))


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


def deepar(job, windows, *series):
    """CPU seconds of training, about as many as the job allows, and each window's quantiles."""

    def fitted(steps):
        peer = forecaster(
            job | {"network": "deepar"},
            loss=DistributionLoss("StudentT", quantiles=job["levels"]),
            valid_loss=MQLoss(quantiles=job["levels"]),
            max_steps=steps,
            val_check_steps=steps,
            random_seed=job["seed"] + 1,
            callbacks=[Clock()],
        )
        peer.fit(frame(series))
        return peer, peer.models[0].seconds[-1]

    fitted(2)  # warms torch up
    # Its learning rate decays by steps, so a trial finds how many fit in the time.
    pace = fitted(TRIAL_STEPS)[1] / TRIAL_STEPS
    peer, seconds = fitted(round(job["seconds"] / pace))
    return seconds, peer.predict(frame(windows)).to_numpy()[:, -len(job["levels"]) :].tolist()


if __name__ == "__main__":
    torch.set_num_threads(1)
    task = {"train": train, "predict": predict, "deepar": deepar}[sys.argv[1]]
    print(json.dumps(task(json.loads(sys.argv[2]), *np.load("arrays.npz").values())))
