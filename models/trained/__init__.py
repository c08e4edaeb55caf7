"""A trained network in service, and its file."""
