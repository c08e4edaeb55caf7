"""Progress bars and printing. Users' text is never taken for markup."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress

from gafcast.daemon.process.memory import collect_seldom

_COMPILER_OBJECTS = 4_000_000  # more than a first use makes: collecting them takes over a second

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


def explain_first_wait() -> None:
    """Say so if numba starts compiling, which it does once after an install."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        shown = False

        def on_start(self, started: Any) -> None:
            ours = started.data["dispatcher"].py_func.__module__.startswith("gafcast.")
            if ours and not self.shown:  # shap, for one, compiles a little on every run
                self.shown = True
                collect_seldom(_COMPILER_OBJECTS)
                err.print("Compiling what this command needs, once. It can take 20 seconds.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        err.print(printable(note), style="dim", soft_wrap=True)
