"""Named ways to train a network."""

from dataclasses import dataclass, field, replace
from typing import Literal

TRAINING_SHARE = 0.8  # of each series; the rest is left for `evaluate`


@dataclass(frozen=True, slots=True)
class Recipe:
    """The defaults are the `default` recipe: the best found for absolute error at t+1."""

    name: str = "default"
    window: int = 300
    horizon: int = 40
    first_step_share: float | None = 0.5  # of the loss; None weighs all steps alike
    sizes: dict[str, int] = field(default_factory=dict)  # where they differ from the network's
    # `standard` becomes each window's own mean and deviation if the series differ in scale.
    scaling: Literal["standard", "window"] = "window"
    # These two are those of `WindowScaling`. Without `recent`, the training data chooses it.
    recent: int | None = None
    knee: float | None = 0.3
    loss: Literal["mae", "mse"] = "mae"
    epochs: int = 12
    batch: int = 128
    min_batches: int = 64  # an epoch; the batch shrinks to give a short trace this many
    max_examples: int | None = 32_768  # an epoch, so that a large fleet trains in bounded time
    learning_rate: float = 1e-2
    # `cosine` warms up, then decays. `plateau` is ReduceLROnPlateau on the training loss.
    schedule: Literal["cosine", "plateau"] = "cosine"
    weight_decay: float = 0.2
    dropout: float = 0.0
    clip: float | None = 1.0  # the gradient's norm
    averaging: float = 3.0  # epochs that the running mean of the weights looks back on
    validation: float = 0.125  # share of the first 80% kept for early stopping
    patience: int = 6  # epochs without a better validation error
    finishing: float = 0.25  # then this share of the epochs again, gently, validation part and all
    quantile_head: bool = False
    noise: float = 0.0  # σ of randomized training: samples become x + σ|x|ε

    @property
    def finishing_epochs(self) -> int:
        return int(self.finishing * self.epochs)


_POSTER = Recipe(
    name="poster",
    horizon=60,
    first_step_share=None,
    scaling="standard",
    loss="mse",
    epochs=50,
    batch=15,
    min_batches=1,
    max_examples=None,
    learning_rate=1e-3,
    schedule="plateau",
    weight_decay=0.0,
    clip=None,
    averaging=0.0,
    validation=0.0,
    finishing=0.0,
)

# The article's window and sizes. Its training, ten steps on unscaled input, learns nothing.
_ARTICLE = Recipe(name="article", window=30, horizon=1, recent=4, knee=None, epochs=60, patience=20)

# Each recipe, and what it changes for particular networks.
RECIPES: dict[str, tuple[Recipe, dict[str, dict[str, object]]]] = {
    "default": (
        Recipe(),
        {
            # Log-like input is not affine. Steps share no weights, so more teach t+1 nothing.
            "dlinear": {"knee": None, "horizon": 12, "learning_rate": 1e-3},
            # From the window's mean, it lost to the last value by half on a random walk.
            "patchtst": {"sizes": {"centred": 1}},
            "lstm": {"sizes": {"stride": 4}},  # as accurate as one sample a step, and far faster
            # It learns from every step of a long horizon, so fewer examples do.
            "deepar": {
                "horizon": 100,
                "max_examples": 8192,
                "batch": 64,
                "learning_rate": 2e-2,
                "weight_decay": 0.02,
                "recent": 300,
                "knee": 1.0,
            },
        },
    ),
    "poster": (_POSTER, {}),
    "article": (
        _ARTICLE,
        {
            "lstm": {"sizes": {"cells": 32}},
            "transformer": {"sizes": {"feed_forward": 2048}},
        },
    ),
}


def recipe_for(network: str, name: str = "default", **changes: object) -> Recipe:
    recipe, special = RECIPES[name]
    return replace(recipe, **special.get(network, {}) | changes)  # type: ignore[arg-type]
