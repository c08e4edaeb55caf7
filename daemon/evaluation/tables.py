"""The tables and verdicts of `evaluate`, for the terminal and for its page."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from rich.table import Table

from gafcast.analyzer.wording import figure
from gafcast.daemon.evaluation.scoring import Evaluation, ModelResult, Result
from gafcast.daemon.process.terminal import out, printable
from gafcast.models.baselines import LAST_VALUE
from gafcast.models.runtime.arrays import Records
from gafcast.models.scores import relative_error

HEADINGS = ("", "MAE", "MSE", "RMSE", "CRPS", "MASE", "Of last", "Coverage")
MOST_SERIES = 8  # with a table each; --json has them all
SAME_ERROR = 0.005  # a smaller share of the error tells two models apart only by chance
SHOWN_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500)  # of a path; likewise


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Names on the left and figures on the right. A narrow terminal never cuts a figure short."""
    table = Table(box=None, padding=(0, 1), pad_edge=False)
    cells = [[printable(cell) for cell in row] for row in rows]
    for at, heading in enumerate(headings):
        width = max(len(text) for text in (heading, *(row[at] for row in cells)))
        table.add_column(heading, justify="right" if at else "left", min_width=width)
    for row in cells:
        table.add_row(*row)
    out.print(f"\n{printable(title)}", style="bold", soft_wrap=True)
    out.print(table, crop=False)


def cell(value: float | None, spec: str | None = None) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return format(value, spec) if spec else figure(value)


def print_evaluation(evaluation: Evaluation) -> None:
    held, results = evaluation.held, [*evaluation.models, *evaluation.baselines]
    out.print(
        f"Forecasts at t+1, on the same {evaluation.points:,} points "
        f"from the last 20% of {len(held):,} series.",
        soft_wrap=True,
    )
    last = evaluation.baselines[0].scores
    for at, one in enumerate(held if 1 < len(held) <= MOST_SERIES else ()):
        station, kpi = one.history.key
        rows = []
        for result in results:
            scores = result.scores[at]
            rows.append(_row(result, scores, relative_error(scores[None], last[at : at + 1])))
        print_table(f"{station} ({kpi}), {len(one.points):,} points", HEADINGS, rows)
    rows = [_row(each, each.overall, evaluation.against_last_value(each)) for each in results]
    title = "{} ({})".format(*held[0].history.key) if len(held) == 1 else "All series"
    print_table(title, HEADINGS, rows)
    print_table(
        "Standard-scaled: in standard deviations of each series' first 80%",
        ("", "MAE", "MSE", "RMSE", "CRPS", "Pinball"),
        map(_scaled_row, results),
    )
    _print_steps_ahead(evaluation.models)
    _print_observations(evaluation.models)
    out.print()
    for line in _caveats(evaluation):
        out.print(line, style="dim", soft_wrap=True)
    for model in evaluation.models:
        out.print(printable(_verdict(evaluation, model)), style="bold", soft_wrap=True)


def page_scores(evaluation: Evaluation) -> list[list[str]]:
    """The overall scores and how each model behaves, headings first."""
    rows = [[*HEADINGS, "Strength", "Focus", "Steps to follow"]]
    for each in (*evaluation.models, *evaluation.baselines):
        behaviour = [cell(None)] * 3
        if isinstance(each, ModelResult):
            o1 = each.o1
            behaviour = [cell(o1.strength, ".3f"), cell(o1.focus, ".1f"), cell(each.o2.steps, "g")]
        rows.append(_row(each, each.overall, evaluation.against_last_value(each)) + behaviour)
    return rows


def page_verdict(evaluation: Evaluation) -> str | None:
    """The best model against each of the others."""
    best, *others = sorted(evaluation.models, key=evaluation.against_last_value)
    count, clauses = len(evaluation.held), []
    for other in others:
        gain = 1 - relative_error(best.scores, other.scores)
        wins = int((best.scores["raw"]["mae"] < other.scores["raw"]["mae"]).sum())
        where = f", and less on {wins:,} of {count:,} series" if count > 1 else ""
        clause = f"{gain:.1%} less error than {other.label}{where}"
        clauses.append(clause if gain >= SAME_ERROR else f"about the same error as {other.label}")
    return f"{best.label} has {'; '.join(clauses)}." if clauses else None


def page_notes(evaluation: Evaluation) -> list[str]:
    """A paragraph for each model, and then one on the scores."""
    notes = [_verdict(evaluation, model) for model in evaluation.models]
    for at, model in enumerate(evaluation.models):
        if (every := model.explain_every) > 1:
            notes[at] += f" It is explained every {every:,} steps (--explain-every)."
    scope = f"At t+1, on the same {evaluation.points:,} points."
    return [*notes, " ".join([scope, *_caveats(evaluation)])]


def _print_steps_ahead(models: Sequence[ModelResult]) -> None:
    horizon = len(models[0].by_step.coverage)
    if horizon == 1:
        return
    steps = [*(step for step in SHOWN_STEPS if step < horizon), horizon]

    def show(title: str, figures: list[list[float]], spec: str) -> None:
        pairs = zip(models, figures, strict=True)
        rows = ([one.label, *(cell(own[n - 1], spec) for n in steps)] for one, own in pairs)
        print_table(f"{title}, by steps ahead", ("", *map(str, steps)), rows)

    ratios = [one.by_step.ratios for one in models]
    for name in ratios[0]:
        whose = "the last value" if name == LAST_VALUE else name
        figures = [each.get(name, [math.nan] * horizon) for each in ratios]
        show(f"MAE as a share of {whose}'s", figures, ".3f")
    show("Coverage of the 90% interval", [one.by_step.coverage for one in models], ".1%")


def _verdict(evaluation: Evaluation, model: ModelResult) -> str:
    """It never begins with a win if some step is lost."""
    first, horizon = _verdict_at_first_step(evaluation, model), len(model.by_step.coverage)
    if horizon == 1:
        return first
    ratios = model.by_step.ratios
    if losses := model.by_step.losses:
        named = ", and ".join(
            f"to {loss.baseline} at {_steps(loss.steps)} (up to {loss.ratio - 1:.1%} more error)"
            for loss in losses
        )
        if any(loss.ratio > 1 for loss in evaluation.losses(model)):
            return f"At t+1, {first} Further ahead it LOSES {named}."
        return f"{model.label} LOSES {named}. It loses to no baseline at t+1."
    scored = int(np.flatnonzero(np.isfinite(ratios[LAST_VALUE])).max(initial=0)) + 1
    if scored == 1:
        return f"At t+1, {first} No later step could be scored."
    return f"At t+1, {first} Up to step {scored} it loses to none of {', '.join(ratios)}."


def _steps(steps: list[int]) -> str:
    first, last = steps[0], steps[-1]
    if first == last:
        return f"step {first}"
    some = "" if len(steps) == last - first + 1 else f"{len(steps)} of "
    return f"{some}steps {first} to {last}"


def _verdict_at_first_step(evaluation: Evaluation, model: Result) -> str:
    losses, count = evaluation.losses(model), len(evaluation.held)
    if overall := [loss for loss in losses if loss.ratio > 1]:
        named = ", ".join(f"{loss.baseline} ({loss.ratio - 1:.1%} more error)" for loss in overall)
        return f"{model.label} LOSES to {named}."
    ratios = {
        each.label: relative_error(model.scores, each.scores) for each in evaluation.baselines
    }
    best = max(ratios, key=lambda label: ratios[label])
    if ratios[best] == 1:
        return f"{model.label} ties with {best}."
    sentence = (
        f"{model.label} beats every baseline, with {1 - ratios[best]:.1%} less error than {best}."
    )
    if losses:
        named = ", ".join(f"to {loss.baseline} on {loss.series:,}" for loss in losses)
        sentence += f" Of the {count:,} series, it loses {named}."
    return sentence


def _print_observations(models: Sequence[ModelResult]) -> None:
    strengths, changes, errors = [], [], []
    for model in models:
        label, o1, o2, diagnoses = model.label, model.o1, model.o2, model.diagnoses
        measured = cell(o1.strength, ".3f"), cell(o1.focus, ".1f"), cell(o1.correlation, "+.2f")
        strengths.append([label, f"{o1.explained:,}", *measured])
        moved = (
            f"{cell(o2.strength_before, '.3f')} → {cell(o2.strength_after, '.3f')}",
            f"{cell(o2.focus_before, '.1f')} → {cell(o2.focus_after, '.1f')}",
        )
        changes.append([label, f"{o2.followed:,} of {o2.changes:,}", cell(o2.steps, "g"), *moved])
        errors.append([label, f"{diagnoses.unlearned:,}", f"{diagnoses.erratic:,}"])
    if any(model.o1.explained for model in models):
        headings = "", "Explained", "Strength", "Focus", "Their correlation"
        print_table("O1: the correlation's strength against focus", headings, strengths)
    else:
        out.print("\nO1: no scored forecast has a correlation. Its window must be full, not flat.")
    if any(model.o2.changes for model in models):
        headings = "", "Followed", "Steps", "Strength", "Focus"
        print_table("O2: following a sudden change (medians)", headings, changes)
    else:
        out.print("\nO2: the scored points hold no sudden change to follow.")
    print_table("Large errors, by cause", ("", "Unlearned", "Erratic"), errors)


def _row(result: Result, scores: Records, ratio: float) -> list[str]:
    shares = (
        cell(float(scores["mase"]), ".3f"),
        cell(ratio, ".3f"),
        cell(float(scores["coverage"]), ".1%"),
    )
    return [result.label, *_losses(scores["raw"]), *shares]


def _losses(losses: Records, spec: str | None = None) -> list[str]:
    mae, mse, crps = (float(losses[name]) for name in ("mae", "mse", "crps"))
    return [cell(mae, spec), cell(mse, spec or ".3g"), cell(mse**0.5, spec), cell(crps, spec)]


def _scaled_row(result: Result) -> list[str]:
    losses = result.overall["scaled"]
    return [result.label, *_losses(losses, "#.4g"), cell(losses["pinball"].mean(), "#.4g")]


def _caveats(evaluation: Evaluation) -> list[str]:
    lines = ["Of last: MAE as a share of the last value's. Coverage: of the 90% interval."]
    if len(evaluation.held) > MOST_SERIES:
        lines.append("--json gives each series' scores.")
    last = evaluation.baselines[0].scores
    if flat := np.isnan(last["mase"]).sum():
        lines.append(f"MASE leaves out {flat:,} series whose first 80% is flat or too short.")
    if 0 < (constant := last["constant"].sum()) < len(evaluation.held):
        lines.append(f"The overall Of last leaves out {constant:,} series that stay constant.")
    if evaluation.unusable:
        lines.append(f"Left out, with too little to go on: {', '.join(evaluation.unusable)}.")
    return lines + [
        f"{each.label} repeats the last value at {each.stand_ins:,} points that it cannot forecast."
        for each in evaluation.baselines
        if each.stand_ins
    ]
