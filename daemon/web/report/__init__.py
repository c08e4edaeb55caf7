"""`report.html`: the page's views of a whole replay, in one file of bounded size."""

from gafcast.daemon.web.report.observer import Report

__all__ = ["Report"]
