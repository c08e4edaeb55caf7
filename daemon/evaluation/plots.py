"""The images that `evaluate` and `stress` draw."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gafcast.daemon.evaluation.scoring import Evaluation
from gafcast.daemon.evaluation.stress import Curves
from gafcast.daemon.process.destinations import writing
from gafcast.daemon.process.terminal import printable
from gafcast.models.scores import LEVELS


def plot_calibration(evaluation: Evaluation, path: Path) -> None:
    figure = Figure((10, 4.4), layout="constrained")
    whole, gaps = figure.subplots(1, 2)
    whole.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    gaps.axhline(0, color="0.6", linestyle=":")
    for result in evaluation.models:
        below = result.overall["below"]
        whole.plot(LEVELS, below, marker=".")
        gaps.plot(LEVELS, 100 * (below - LEVELS), marker=".")
    whole.set(xlabel="Quantile level", ylabel="Share of values below the quantile")
    gaps.set(xlabel="Quantile level", ylabel="Share less level (percentage points)")
    figure.suptitle(f"Calibration at t+1, on {evaluation.points:,} held-out points")
    _legend(figure, whole.get_lines()[1:], [result.label for result in evaluation.models])
    _save(figure, path)


def plot_stress(
    results: Sequence[Curves], etas: Sequence[float], rhos: Sequence[float], path: Path
) -> None:
    """A row for each model, and a colour for each defence."""
    models = list(dict.fromkeys(curves.model for curves in results))
    defences = list(dict.fromkeys(curves.defence for curves in results))
    figure = Figure((11, 1.2 + 2.6 * len(models)), layout="constrained")
    grid = figure.subplots(len(models), 2, sharex="col", sharey="col", squeeze=False)
    for curves in results:
        additive, shift = grid[models.index(curves.model)]
        colour, style = f"C{defences.index(curves.defence)}", "-" if curves.guard else "--"
        sizes = [0, *etas]
        additive.plot(sizes, [curves.unperturbed, *curves.attacked], style, c=colour, marker=".")
        if curves.guard:
            additive.plot(sizes, [curves.unperturbed, *curves.noise], ":", c=colour)
        shift.plot(rhos, curves.inconsistency, style, c=colour, marker=".")
        additive.set_title(printable(curves.model), loc="left", weight="bold", parse_math=False)
        additive.set(ylabel="ND")
        shift.set(ylabel="Inconsistency")
    additive.set(xlabel="Additive attack: its size η")
    shift.set_xscale("symlog", linthresh=1)
    shift.set_xticks(rhos, [f"{rho:g}" for rho in rhos])
    shift.set(xlabel="Time shift: the new sample's relative error ρ")
    keys = [Line2D([], [], color=f"C{at}") for at in range(len(defences))]
    keys += [Line2D([], [], color="0.3", linestyle=style) for style in ("-", "--", ":")]
    labels = [f"defence: {defence}" for defence in defences]
    _legend(figure, keys, [*labels, "with the guard", "without it", "random noise"])
    _save(figure, path)


def _legend(figure: Figure, lines: Sequence[Line2D], labels: list[str]) -> None:
    legend = figure.legend(lines, map(printable, labels), loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a file's name is no formula


def _save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
    with writing(path):
        figure.savefig(path, dpi=130)
