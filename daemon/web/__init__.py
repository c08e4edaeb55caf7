"""What people look at: the live page and its API, the replay report, and drawings of forecasts.

    Page                                   follows the engines and serves `/` and `/api/...`
    report.Report                          follows a replay and writes one HTML file
    plot.plot_explanation                  one forecast as PNG, SVG, PDF or HTML
    comparison.write_comparison            models side by side, as HTML

The HTML ones all draw with the modules in static/.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gafcast.daemon.web.page import Page

__all__ = ["Page"]


def __getattr__(name: str) -> object:
    # On demand, so that writing a report or a plot does not load a web framework.
    if name != "Page":
        raise AttributeError(name)
    from gafcast.daemon.web.page import Page

    return Page
