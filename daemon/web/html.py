"""Puts the HTML together: the live page's shell, and files that need nothing beside them."""

import re
from base64 import b64encode
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gafcast.daemon.process.destinations import writing

STATIC = Path(__file__).with_name("static")
STYLES = "colours.css", "page.css", "tables.css", "charts.css", "screens.css"  # as they cascade

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def plotly_bundle() -> Path:
    """Found without importing plotly, whose Python side is not used."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("plotly")
    return Path(package.origin).with_name("package_data") / "plotly.min.js"


def live_page() -> str:
    return _templates.get_template("live.html").render(title="gafcast", styles=STYLES)


def write_standalone(path: Path, title: str, main: str, parts: Mapping[str, bytes]) -> None:
    """One file that runs the module `main`, which reads the zlib-compressed `parts` by name."""
    # A data: URL has no folder, so the modules name each other through an import map.
    sources = {
        f"gafcast/{module.name}": re.sub(rb'from "\./', b'from "gafcast/', module.read_bytes())
        for module in sorted(STATIC.glob("*.js"))
    }
    pieces = _templates.get_template("standalone.html").generate(
        title=title,
        main=f"gafcast/{main}",
        modules={name: f"data:text/javascript;base64,{_base64(s)}" for name, s in sources.items()},
        icon=_base64((STATIC / "icon.svg").read_bytes()),
        style="".join((STATIC / name).read_text("utf-8") for name in STYLES),
        plotly=plotly_bundle().read_text("utf-8"),
        parts=((name, _base64(part)) for name, part in parts.items()),
    )
    with writing(path), path.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
