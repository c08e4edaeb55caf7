"""`gafcast evaluate`: models and baselines side by side, on the last 20% of each series."""

from gafcast.daemon.evaluation.destinations import IMAGES, PAGES, check_destination, print_json
from gafcast.daemon.evaluation.document import document
from gafcast.daemon.evaluation.evaluation import evaluate
from gafcast.daemon.evaluation.page import ComparisonPage
from gafcast.daemon.evaluation.preparation import prepare
from gafcast.daemon.evaluation.tables import print_evaluation
from gafcast.daemon.settings.evaluate import EvaluateSettings
from gafcast.daemon.startup import smoothed


def main(settings: EvaluateSettings) -> None:
    check_destination("--plot", settings.plot, IMAGES)
    check_destination("--report", settings.report, PAGES)
    candidates, held, left_out = prepare(settings)
    candidates = [one._replace(model=smoothed(one.model, settings.smoothing)) for one in candidates]
    page = ComparisonPage(candidates) if settings.report else None
    evaluation = evaluate(
        held,
        candidates,
        settings.baseline,
        settings.explain_every,
        page.keep if page else None,
        settings.horizon,
    )
    if page and settings.report:
        page.write(evaluation, settings.report)
    if settings.plot:
        from gafcast.daemon.evaluation.plots import plot_calibration

        plot_calibration(evaluation, settings.plot)
    if settings.as_json:
        print_json(document(evaluation, left_out))
    else:
        print_evaluation(evaluation)
