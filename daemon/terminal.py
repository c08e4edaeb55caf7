"""Progress bars and printing. Users' text is never taken for markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def progress(task: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances a bar. The bar shows only in a terminal."""
    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        shown = bar.add_task(task, total=total)
        yield lambda done: bar.advance(shown, done)


def printable(text: str) -> str:
    """Escapes control characters, so that a station's name cannot drive the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
