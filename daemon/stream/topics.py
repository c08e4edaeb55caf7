"""The topics that `run` writes. Each is named after its input, as `TOPIC.KIND`."""

from gafcast.daemon.outputs.topics import EVENTS, FORECASTS, PROBLEMS

REJECTED, MOVES, DIGESTS = "rejected", "moves", "digests"


def output_topics(topic: str) -> list[str]:
    """They have as many partitions as the input."""
    return [f"{topic}.{kind}" for kind in (FORECASTS, EVENTS, PROBLEMS, REJECTED)]


def ordered_topics(topic: str) -> list[str]:
    """They have one partition, and so one order, and daemons read them too."""
    return [f"{topic}.{kind}" for kind in (MOVES, DIGESTS)]
