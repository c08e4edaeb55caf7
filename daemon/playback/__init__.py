"""Runs the engine over a recorded trace, into files or data frames."""
