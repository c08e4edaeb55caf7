"""One forecast as a still image, laid out and coloured like the page's view of it."""

# matplotlib.dates has no annotations.
# mypy: allow-untyped-calls

import math
import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from gafcast.analyzer.explain.explanation import Explanation
from gafcast.analyzer.wording import figure
from gafcast.daemon.engine.samples import SeriesKey, as_datetime
from gafcast.daemon.process.destinations import writing
from gafcast.daemon.process.terminal import print_notes, printable
from gafcast.daemon.web.field import field_of
from gafcast.daemon.web.html import STATIC
from gafcast.models.runtime.arrays import Floats

LONGEST_NAME = 60  # characters of a series' name that fit the title
MOST_DIGITS = 10

_FONT = "DejaVu Sans"  # it comes with matplotlib

# The light theme's, which come first in the file.
_COLOURS = dict(
    reversed(re.findall(r"--([\w-]+): (#\w+)", (STATIC / "colours.css").read_text("utf-8")))
)
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a station's name is a $
    "text.usetex": False,
    "timezone": "UTC",
    "axes.edgecolor": _COLOURS["rule"],
    "axes.labelcolor": _COLOURS["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titlecolor": _COLOURS["muted"],
    "grid.color": _COLOURS["grid"],
    "xtick.color": _COLOURS["muted"],
    "ytick.color": _COLOURS["muted"],
}


def save_image(explanation: Explanation, key: SeriesKey, path: Path) -> None:
    station, kpi = map(_shortened, key)
    families, unknown = _fonts_for(station + kpi)
    if unknown:
        print_notes(
            [
                f"No installed font has {unknown}, so {path} shows boxes in its title. "
                "Install one, such as Noto Sans CJK, or plot to an .html file."
            ]
        )
    spell = partial(_spelled, resolution=float(np.ptp(explanation.window)) / 10)
    steps = np.arange(-len(explanation.window), 1)
    # The window's, then the forecast's.
    times = date2num((explanation.time + explanation.step * steps).astype("datetime64[ms]"))
    with rc_context(_STYLE | {"font.family": families}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|AutoDateLocator")
        canvas = Figure(figsize=(13, 6.2), dpi=150)
        canvas.set_layout_engine("constrained", w_pad=0.12, h_pad=0.07, rect=(0, 0, 1, 0.91))
        axes = canvas.subplot_mosaic("wf;sf;cf", width_ratios=(3, 2), height_ratios=(3, 3, 2))
        # The name has a line to itself, since one that runs right to left would reorder the rest.
        canvas.text(0.01, 0.955, station, size=13, weight="normal" if families[1:] else "bold")
        when = f"{as_datetime(explanation.time):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        said = (
            f"{explanation.model} forecast {spell(explanation.forecast)} for {when} UTC, of {kpi}"
        )
        canvas.text(0.01, 0.92, said, size=11)
        _window(axes["w"], explanation, times)
        _attributions(axes["s"], explanation, times[:-1])
        _correlation(axes["c"], explanation, times[:-1])
        _field(axes["f"], field_of(explanation.window), times[:-1])
        for panel in axes["w"], axes["s"], axes["c"]:
            margin = max(times[1] - times[0], 0.012 * (times[-1] - times[0]))
            panel.set_xlim(times[0] - margin, times[-1] + margin)
            panel.grid()
            _label_ticks(panel)
            panel.tick_params(labelbottom=panel is axes["c"], length=0)
        for axis in (*(panel.xaxis for panel in axes.values()), axes["f"].yaxis):
            axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
            axis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        with writing(path):
            canvas.savefig(path)


def _shortened(name: str) -> str:
    name = printable(name)
    return (
        f"…{name[-LONGEST_NAME:]}" if len(name) > LONGEST_NAME else name
    )  # they differ at the end


def _fonts_for(text: str) -> tuple[list[str], str]:
    """Font families that together have the text's characters, and the characters that none has."""
    families, lacking = [], dict.fromkeys(text)
    # From the system itself: matplotlib's own list lacks a font installed after its first run.
    for file in (font_manager.findfont(_FONT), *sorted(font_manager.findSystemFonts())):
        with suppress(OSError, RuntimeError):  # one that matplotlib cannot draw with
            has = (font := FT2Font(file)).get_charmap()
            still = {one: None for one in lacking if ord(one) not in has}
            if len(still) < len(lacking):
                font_manager.fontManager.addfont(file)
                families.append(font.family_name)
                lacking = still
        if not lacking:
            break
    return list(dict.fromkeys([_FONT, *families])), "".join(lacking)


def _spelled(value: float, resolution: float) -> str:
    """As `figure`, with more digits where values this far apart need them."""
    if not 0 < resolution < abs(value) / 100:
        return figure(value)
    digits = min(math.ceil(math.log10(abs(value) / resolution)) + 1, MOST_DIGITS)
    return f"{value:,.{digits}g}"


def _label_ticks(panel: Axes) -> None:
    apart = float(np.diff(panel.get_yticks()[:2]).sum())
    panel.yaxis.set_major_formatter(lambda value, _: _spelled(round(value, 12), apart))


def _window(panel: Axes, explanation: Explanation, times: Floats) -> None:
    panel.plot(times[:-1], explanation.window, c=_COLOURS["actual"], lw=0.9, label="Window")
    level = explanation.baseline[0]
    panel.axhline(level, c=_COLOURS["muted"], ls=":", lw=1, label="Typical level")
    panel.plot(times[-1], explanation.forecast, "o", c=_COLOURS["forecast"], label="Forecast")
    if lags := list(explanation.discounted):
        read, colour = list(explanation.discounted.values()), _COLOURS["warning-mark"]
        at = times[-2 - np.array(lags)]
        panel.plot(at, read, "o", c=colour, mfc="none", label="Glitch, read as")
    panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderpad=0)
    panel.set_ylabel("Value")


def _attributions(panel: Axes, explanation: Explanation, times: Floats) -> None:
    values = explanation.attributions
    colours = np.where(values > 0, _COLOURS["up"], _COLOURS["down"]).tolist()
    panel.vlines(times, 0, values, colours, linewidth=min(max(420 / len(values), 1.2), 10))
    panel.axhline(0, c=_COLOURS["rule"], lw=0.8, zorder=1)
    panel.set_ylabel(f"SHAP value, {explanation.space.replace('input', 'input units')}")
    panel.set_title(
        "How far each sample pushed the forecast up (red) or down (blue), against the typical level"
    )


def _correlation(panel: Axes, explanation: Explanation, times: Floats) -> None:
    panel.set_title("How well the SHAP values follow each sample's row of the field")
    panel.set_ylabel("Correlation")
    if explanation.correlation is None:
        _say(panel, "Undefined: the window is flat, or still warming")
    else:
        panel.plot(times, explanation.correlation, c=_COLOURS["error"], lw=0.9)


def _field(panel: Axes, field: Floats | None, times: Floats) -> None:
    reading = (
        "Gramian Angular Field: bright where two samples are both high or both low, "
        "dark where they are opposite or both in the middle"
    )
    panel.set_title(fill(reading, 70))
    if field is None:
        panel.set_axis_off()
        _say(panel, "The window is flat, so it has no field")
        return
    shades = LinearSegmentedColormap.from_list("", [_COLOURS[f"field-{i}"] for i in range(5)])
    extent = times[0], times[-1], times[0], times[-1]
    image = panel.imshow(field, shades, vmin=-1, vmax=1, origin="lower", extent=extent)
    panel.figure.colorbar(image, panel.inset_axes((1.02, 0, 0.025, 1)), ticks=[-1, 0, 1])


def _say(panel: Axes, text: str) -> None:
    panel.set_yticks([])
    panel.text(0.5, 0.5, text, c=_COLOURS["muted"], ha="center", transform=panel.transAxes)
