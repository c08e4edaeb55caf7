"""The detectors: sudden changes, silence, and the correlation's shifts and drift."""
