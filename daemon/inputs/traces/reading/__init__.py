"""Reads tables by their plans. Start at `reader`."""
