"""Where `explain`, `evaluate` and `stress` put their results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from gafcast import InputError

IMAGES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")


def check_destination(option: str, path: Path | None, suffixes: tuple[str, ...]) -> None:
    """Comes first, so that minutes of work are not lost to a typing mistake.

    No trace or model has one of these suffixes, so none can be overwritten.
    """
    if path is None:
        return
    if path.suffix.lower() not in suffixes or path.is_dir():
        named = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise InputError(f"{option} {path}: name a file that ends in {named}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{option}: {path.parent} is not a folder that can be written in.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the cause, such as a full disk, in place of a traceback."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def print_json(document: object) -> None:
    """NaN becomes null."""
    encoded = msgspec.json.encode(document, enc_hook=lambda array: array.tolist())
    sys.stdout.buffer.write(encoded + b"\n")
