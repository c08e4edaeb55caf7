"""The live page and its JSON API."""

from gafcast.daemon.web.page.observer import Page

__all__ = ["Page"]
