"""`explain --plot`: one forecast, as an image or as the page would show it."""

from pathlib import Path

from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.process.destinations import PAGES
from gafcast.daemon.web.encoding import json_part
from gafcast.daemon.web.evidence import explanation_fields
from gafcast.daemon.web.html import write_standalone


def plot_explanation(explanation: Explanation, key: SeriesKey, path: Path) -> None:
    """Draw the window, its SHAP values, their correlation and the field, in `path`'s format."""
    if path.suffix.lower() in PAGES:
        station, kpi = key
        index = {"station": station, "kpi": kpi, "explanation": explanation_fields(explanation)}
        write_standalone(path, f"{station} {kpi}", "main-explain.js", {"index": json_part(index)})
        return

    from gafcast.daemon.web.image import save_image

    save_image(explanation, key, path)
