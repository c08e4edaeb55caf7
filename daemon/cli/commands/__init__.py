"""One module a command, each with `main(settings)`. They are listed in `cli.py`."""
