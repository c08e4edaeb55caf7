"""What the page and the report say of `--shadow` as a whole."""

from typing import Any, TypeAlias

from gafcast.daemon.engine.shadow import Verdict
from gafcast.daemon.engine.view import EngineView

Names: TypeAlias = list[tuple[str, str | None]]


def names_of(view: EngineView) -> Names:
    """The model in service and then the shadow, with versions, which tell two files apart."""
    return [(model.name, model.version) for model in view.models]


def comparison(names: Names, verdict: Verdict) -> dict[str, Any]:
    said = {name: getattr(verdict, name) for name in ("outcome", "ratio", "sentence")}
    return {"models": names, "verdict": verdict, **said}
