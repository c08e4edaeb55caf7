"""Compares models on the last 20% of each series, through the engine that would serve them."""
