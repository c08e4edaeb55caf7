"""Trains a network: examples, recipes and the training loop."""
