"""neuralforecast's side of `benchmarks.quantile_loss`, run by a Python that has it installed.

Takes a job as JSON. Reads job.npz and writes result.npz in the working folder.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
import pytorch_lightning
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import DistributionLoss, MQLoss
from neuralforecast.models import DeepAR

TRIAL_STEPS = 20
DRAWS = 2000  # from which it takes quantiles; its default of 100 adds 1% of loss


class Stopwatch(pytorch_lightning.Callback):
    """CPU seconds in the training loop alone."""

    def on_train_start(self, trainer, module):
        module.seconds = -time.process_time()

    def on_train_end(self, trainer, module):
        module.seconds += time.process_time()


def table(series):
    lengths = [len(values) for values in series]
    return pd.DataFrame(
        {
            "unique_id": np.repeat(np.arange(len(series)), lengths),
            "ds": np.concatenate([np.arange(length) for length in lengths]),
            "y": np.concatenate(series).astype(np.float32),
        }
    )


def fitted(job, series, steps):
    model = DeepAR(
        h=1,
        input_size=job["window"],
        loss=DistributionLoss("StudentT", quantiles=job["levels"]),
        valid_loss=MQLoss(quantiles=job["levels"]),
        trajectory_samples=DRAWS,
        max_steps=steps,
        val_check_steps=steps,
        random_seed=job["seed"] + 1,
        callbacks=[Stopwatch()],
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        **job["options"],
    )
    peer = NeuralForecast([model], freq=1)
    peer.fit(table(series))
    return peer


def main():
    torch.set_num_threads(1)
    job, arrays = json.loads(sys.argv[1]), dict(np.load("job.npz"))
    windows, series = arrays.pop("windows"), list(arrays.values())
    # Its learning rate decays by steps, so a trial finds how many fit in the time.
    fitted(job, series, 2)
    pace = fitted(job, series, TRIAL_STEPS).models[0].seconds / TRIAL_STEPS
    peer = fitted(job, series, round(job["seconds"] / pace))
    quantiles = peer.predict(table(list(windows))).to_numpy()[:, -len(job["levels"]) :]
    np.savez("result.npz", quantiles=quantiles.astype(float), seconds=peer.models[0].seconds)


if __name__ == "__main__":
    main()
