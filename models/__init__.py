"""Forecasters, their training, intervals and robustness. Knows arrays only."""
