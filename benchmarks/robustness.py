"""Every model under `stress` on the Barcelona `down` traces, with and without each defence.

Also checks the attack against the known optimum, and the certificate against ‖w‖₂, on DLinear.
"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.networks import WINDOW, barcelona, cut, examples, trained, training_options
from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.holdout import hold_out
from gafcast.daemon.evaluation.stress import Curves, Stress
from gafcast.daemon.inputs.traces import History
from gafcast.daemon.settings.stress import StressSettings
from gafcast.models import load_model
from gafcast.models.networks import NETWORKS
from gafcast.models.registry import open_model
from gafcast.models.robustness.attack import descend
from gafcast.models.robustness.certificate import certificate
from gafcast.models.trained.model import TrainedModel
from gafcast.models.training.recipes import recipe_for

SIGMAS = (0.25, 0.75)  # a mild defence and a strong one
ETAS = (0.1, 0.5, 1.0, 1.5)
RHOS = (-0.9, 0.0, 1.0, 9.0)
AT_ONE = ETAS.index(1.0)


def kept(series: list[History], network: str, noise: float, given: Namespace) -> TrainedModel:
    """The model in `--keep`, or else a new one."""
    path = given.keep and given.keep / f"{network}-{noise:g}-{given.seed}.safetensors"
    if path and path.exists():
        return load_model(path)
    model = trained(series, network, recipe_for(network, noise=noise), given)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        model.save(path)
    return model


def measure(series: list[History], name: str, given: Namespace) -> Iterator[Curves]:
    """A model trained with noise is smoothed with that same σ, and a plain one with the first."""
    sigmas, seed = given.sigma or SIGMAS, given.seed
    held, _ = hold_out(series, [])
    for noise in (0.0,) if name == "online" else (0.0, *sigmas):
        model = open_model(name) if name == "online" else kept(series, name, noise, given)
        settings = StressSettings(eta=ETAS, rho=RHOS, smoothing=noise or sigmas[0], seed=seed)
        yield from Stress(held, WINDOW, settings).measure(
            Candidate(name, model, settings.serving(WINDOW))
        )


def linear_checks(model: TrainedModel, history: History) -> Iterator[str]:
    windows = examples(history.values, cut(history), WINDOW)[0][::100]
    clean, weights = model.path(windows, 1), model.affine.weights
    changes = descend(model.slopes_of([1]), windows, np.ones_like(windows), clean, 1.5, ETAS)
    for eta, change in zip(ETAS, changes, strict=True):
        optimum = np.minimum(eta * np.linalg.norm(weights * windows, axis=1), clean[:, 0] / 2)
        reached = (model.predict(windows * (1 + change)) - clean[:, 0]) / optimum
        yield f"η = {eta:g}: the attack reaches at least {reached.min():.2%} of the optimum"
    bound = certificate(model.predict, windows[0], SIGMAS[0] * windows[0].mean(), draws=50_000)
    yield f"certificate {bound:.4f}, ‖w‖₂ {np.linalg.norm(weights):.4f}"


def row(curves: Curves, bare: Curves) -> str:
    added, before = (each.attacked[AT_ONE] - each.unperturbed for each in (curves, bare))
    cells = [
        curves.name + " + guard" * curves.guard,
        f"{curves.clean / bare.clean - 1:+.1%}",
        *(f"{nd:.2f}" for nd in (curves.unperturbed, *curves.attacked)),
        f"{added / before:.0%}",
        f"{curves.noise[AT_ONE]:.2f}",
        *(f"{share:.2f}" for share in curves.inconsistency),
        "" if curves.certificate is None else f"{curves.certificate:.2f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = training_options(__doc__)
    parser.add_argument("--model", action="append", choices=["online", *NETWORKS])
    parser.add_argument("--sigma", action="append", type=float, help="of the defences")
    parser.add_argument("--keep", type=Path, help="a folder that keeps models between runs")
    given = parser.parse_args()
    series = barcelona(given.data)
    headings = ["Model", "Clean cost", *(f"η {eta:g}" for eta in (0, *ETAS)), "Added at η 1"]
    headings += ["Noise at η 1", *(f"ρ {rho:g}" for rho in RHOS), "Certificate"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    names = given.model or ["online", *NETWORKS]
    for name in names:
        bare = None
        for curves in measure(series, name, given):
            bare = bare or curves
            print(row(curves, bare), flush=True)
    if "dlinear" in names:
        model = kept(series, "dlinear", 0.0, given)
        print("", *linear_checks(model, series[0]), sep="\n")


if __name__ == "__main__":
    main()
