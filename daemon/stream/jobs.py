"""Work that one daemon does for its whole group: whichever holds the input's partition 0."""

JOBS_PARTITION = 0


class Job:
    """The loop calls it from one thread at a time. After a `BrokerError` it tries again."""

    def is_ready(self) -> bool:
        """Whether a group's first start may take up partitions. Every daemon asks."""
        return True

    def start(self) -> None:
        """The job is now this daemon's. Load its state, and seek to where that ends."""

    def turn(self) -> bool:
        """Do a little without waiting, and say whether there is more. Not if output is blocked."""
        return False

    def checkpoint(self, final: bool) -> None:
        """The broker has confirmed all that was sent. Save state if that is due, then commit.

        It is `final` before a rebalance, a reload or a stop.
        """

    def stop(self) -> None:
        """The job has gone to another daemon, or the run is over."""
