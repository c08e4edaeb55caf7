"""SHAP values, their correlation with the Gramian Angular Field, and what it all flags."""

from gafcast.analyzer.correlation import correlate

__all__ = ["correlate"]
