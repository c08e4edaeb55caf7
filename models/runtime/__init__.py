"""What every compiled stage is built from: compiling, records, windows and units of time."""
