"""Where results go. `run`, `replay` and `demo` feed every output that is listed here."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from gafcast.daemon.engine.observer import Observer, Observers
from gafcast.daemon.outputs.destinations import Destinations
from gafcast.daemon.outputs.event_file import open_event_file
from gafcast.daemon.outputs.kind_log import open_kind_log
from gafcast.daemon.outputs.topics import open_topics

__all__ = ["OUTPUTS", "Destinations", "open_outputs"]

# Each gives its observer, or None where it has nothing to write to.
OUTPUTS: list[Callable[[Destinations], Observer | None]] = [
    open_topics,
    open_event_file,
    open_kind_log,
]


@contextmanager
def open_outputs(to: Destinations) -> Iterator[Observers]:
    with ExitStack() as stack:
        opened = filter(None, (output(to) for output in OUTPUTS))
        yield Observers([stack.enter_context(observer) for observer in opened])
