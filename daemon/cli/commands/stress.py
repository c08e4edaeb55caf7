"""`gafcast stress`: how far perturbed input moves each model, with and without each defence."""

from collections.abc import Sequence

from gafcast.daemon.evaluation.candidates import Candidate
from gafcast.daemon.evaluation.preparation import prepare
from gafcast.daemon.evaluation.stress import UNDEFENDED, Curves, Stress
from gafcast.daemon.evaluation.tables import cell, print_table
from gafcast.daemon.process.destinations import IMAGES, check_destination, print_json
from gafcast.daemon.process.terminal import out, printable
from gafcast.daemon.settings.stress import StressSettings


def main(settings: StressSettings) -> None:
    check_destination("--plot", settings.plot, IMAGES)
    candidates, held, _ = prepare(settings, settings.noise)
    stress = Stress(held, max(candidate.serving.window for candidate in candidates), settings)
    results = [curves for candidate in candidates for curves in stress.measure(candidate)]
    if settings.plot:
        from gafcast.daemon.evaluation.plots import plot_stress

        plot_stress(results, settings.eta, settings.rho, settings.plot)
    if settings.as_json:
        asked = settings.model_dump(include={"eta", "attack_step", "rho", "horizon", "smoothing"})
        counts = {"points": len(stress.perturbed), "clean_points": len(stress.cases)}
        print_json(asked | counts | {"results": results})
    else:
        _print_tables(results, stress)
        _print_remarks(results, candidates, settings)


def _print_tables(results: Sequence[Curves], stress: Stress) -> None:
    settings, names = stress.settings, [_name(curves) for curves in results]
    steps = ", ".join(map(str, settings.attack_step))
    out.print(f"{len(stress.perturbed):,} forecasts from the last 20%, perturbed in the engine.")
    print_table(
        f"Additive attack on step {steps}: ND against its size η",
        ["", "0", *(f"{eta:g}" for eta in settings.eta), f"Noise {settings.eta[-1]:g}"],
        (
            [name, *(cell(nd, ".3f") for nd in (each.unperturbed, *each.attacked, each.noise[-1]))]
            for name, each in zip(names, results, strict=True)
        ),
    )
    print_table(
        f"Time shift: inconsistency of {settings.horizon} steps against the new sample's error ρ",
        ["", *(f"{rho:g}" for rho in settings.rho)],
        (
            [name, *(cell(share, ".3f") for share in each.inconsistency)]
            for name, each in zip(names, results, strict=True)
        ),
    )
    bare = {c.model: c.clean for c in results if c.defence == UNDEFENDED and not c.guard}
    headings, rows = ["", "ND", "Cost"], []
    for name, each in zip(names, results, strict=True):
        cost = each.clean / bare[each.model] - 1 if bare.get(each.model) else None
        rows.append([name, cell(each.clean, ".3f"), cell(cost, "+.1%")])
    if any(each.certificate is not None for each in results):
        headings.append("Certificate")
        for row, each in zip(rows, results, strict=True):
            row.append(cell(None if each.guard else each.certificate, ".3f"))
    print_table(f"On {len(stress.cases):,} clean points", headings, rows)


def _print_remarks(
    results: Sequence[Curves], candidates: Sequence[Candidate], settings: StressSettings
) -> None:
    lines = [
        "ND is Σ|forecast − true| / Σ|true|. Noise: a random change as large as the attack.",
        "Inconsistency is how far one new sample moves the forecasts, as a share of their size.",
        "`run` and `replay` always have the guard. Cost is against no defence and no guard.",
    ]
    if any(curves.certificate is not None for curves in results):
        lines.append(
            "Certificate: the most that a small change to the window moves the forecast, per unit "
            f"of length, under additive smoothing with σ = {settings.smoothing:g} of its mean size."
        )
    linear = [each.label for each in candidates if each.model.capabilities.linear]
    if linear and settings.smoothing:
        named = ", ".join(dict.fromkeys(linear))
        lines.append(
            f"Smoothing leaves a linear model's mean unchanged, so it is not run for {named}."
        )
    out.print()
    for line in lines:
        out.print(printable(line), style="dim", soft_wrap=True)


def _name(curves: Curves) -> str:
    return curves.name + (" + guard" if curves.guard else "")
