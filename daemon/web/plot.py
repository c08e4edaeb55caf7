"""`explain --plot`: one forecast, as an image or as the page would show it."""

from contextlib import closing
from pathlib import Path

from gafcast import InputError
from gafcast.analyzer.explanation import Explanation
from gafcast.daemon.engine.samples import SeriesKey
from gafcast.daemon.web.document import write_standalone
from gafcast.daemon.web.evidence import facts_of
from gafcast.daemon.web.field import Fields
from gafcast.daemon.web.parts import json_part

IMAGES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")


def plot_explanation(explanation: Explanation, key: SeriesKey, path: Path) -> None:
    """Draw the window, its SHAP values, their correlation and the field, in `path`'s format.

    `InputError` if the suffix is not in `IMAGES` or `PAGES`, or the file cannot be written.
    """
    suffix, (station, kpi) = path.suffix.lower(), key
    if suffix in PAGES:
        index = {"station": station, "kpi": kpi, "explanation": facts_of(explanation)}
        write_standalone(path, f"{station} {kpi}", "single.js", {"index": json_part(index)})
    elif suffix in IMAGES:
        from gafcast.daemon.web.image import save_image

        with closing(Fields()) as fields:
            field = fields.of(explanation.window)
        try:
            save_image(explanation, key, field, path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    else:
        *others, last = *IMAGES, PAGES[0]
        raise InputError(
            f"Cannot plot to {path}: its name must end in {', '.join(others)} or {last}."
        )
