"""Streaming forecasts and explanations for mobile networks."""


class InputError(ValueError):
    """The user's input or settings are wrong. The message names the cause and the remedy."""
