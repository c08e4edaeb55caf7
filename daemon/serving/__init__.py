"""Metrics, health checks and the HTTP server that carries them and the page."""

from gafcast.daemon.serving.monitor import Monitor
from gafcast.daemon.serving.server import serve

__all__ = ["Monitor", "serve"]
