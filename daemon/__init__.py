"""The engine and all input and output."""
