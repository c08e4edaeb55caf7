"""SHAP values, their correlation with the Gramian Angular Field, and what it all flags."""

from gafcast.analyzer.explain.correlation import correlate

__all__ = ["correlate"]
