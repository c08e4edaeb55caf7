"""The CPU time of a piece of work, with all threads counted."""

import time
from collections.abc import Callable


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least of so many runs. Unlike `timeit`, it leaves garbage collection on."""
    spent = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)
