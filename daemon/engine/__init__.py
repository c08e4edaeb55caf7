"""Samples in, forecasts and events out. No I/O and no clock."""
