"""Prometheus metrics and health checks."""

from gafcast.daemon.metrics.monitor import Monitor

__all__ = ["Monitor"]
