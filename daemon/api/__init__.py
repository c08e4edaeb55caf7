"""The engine for Python programs: `replay`, `Stream` and `Forecaster`, one file each."""
