"""The topics that `run` writes. Each is named after its input, as `TOPIC.KIND`."""

from gafcast.daemon.outputs.topics import EVENTS, FORECASTS

REJECTED, MOVES = "rejected", "moves"


def output_topics(topic: str) -> list[str]:
    """They have as many partitions as the input."""
    return [f"{topic}.{kind}" for kind in (FORECASTS, EVENTS, REJECTED)]


def ordered_topics(topic: str) -> list[str]:
    """They have one partition, and so one order, and daemons read them too."""
    return [f"{topic}.{MOVES}"]
