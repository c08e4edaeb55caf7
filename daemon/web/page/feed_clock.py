"""The time by which a series' newest value is judged to be recent or not."""

import time

from gafcast.models.runtime.durations import HOUR

MOST_DELAY = HOUR  # from a sample's time to its arrival, that is put down to the collector


def wall_time() -> int:
    return round(1000 * time.time())


class FeedClock:
    """The wall clock, less the feed's delay. So it goes on when the feed stops."""

    def __init__(self) -> None:
        self._delay = MOST_DELAY

    def hear(self, newest: int) -> None:
        """With the latest time in a batch that has just arrived."""
        self._delay = min(max(wall_time() - newest, 0), MOST_DELAY)

    def now(self) -> int:
        return wall_time() - self._delay
