"""`gafcast evaluate`: models and baselines side by side, on the last 20% of each series."""

from gafcast.daemon.evaluation.as_json import as_json
from gafcast.daemon.evaluation.preparation import prepare
from gafcast.daemon.evaluation.scoring import evaluate
from gafcast.daemon.evaluation.tables import page_notes, page_scores, page_verdict, print_evaluation
from gafcast.daemon.inputs.startup import smoothed
from gafcast.daemon.process.destinations import IMAGES, PAGES, check_destination, print_json
from gafcast.daemon.settings.evaluate import EvaluateSettings
from gafcast.daemon.web.comparison import Comparison


def main(settings: EvaluateSettings) -> None:
    check_destination("--plot", settings.plot, IMAGES)
    check_destination("--report", settings.report, PAGES)
    candidates, held, left_out = prepare(settings)
    candidates = [one._replace(model=smoothed(one.model, settings.smoothing)) for one in candidates]
    comparison = Comparison()
    evaluation = evaluate(held, candidates, settings, comparison if settings.report else None)
    if settings.report:
        verdict, notes = page_verdict(evaluation), page_notes(evaluation)
        comparison.write(settings.report, page_scores(evaluation), verdict, notes)
    if settings.plot:
        from gafcast.daemon.evaluation.plots import plot_calibration

        plot_calibration(evaluation, settings.plot)
    if settings.as_json:
        print_json(as_json(evaluation, left_out))
    else:
        print_evaluation(evaluation)
