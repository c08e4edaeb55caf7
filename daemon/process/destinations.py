"""Where commands put their results."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from gafcast import InputError

IMAGES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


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
    """Names the cause in place of a traceback. A full disk is exit 1, as it is no wrong input."""
    try:
        yield
    except click.ClickException:
        raise
    except Exception as error:
        # polars raises an error of its own, with only the cause's text.
        if cause := next((text for text in _NO_ROOM if text in str(error)), None):
            raise click.ClickException(f"No room to write {path}: {cause}.") from None
        if isinstance(error, OSError):
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        raise


def print_json(document: object) -> None:
    """NaN becomes null."""
    encoded = msgspec.json.encode(document, enc_hook=lambda array: array.tolist())
    sys.stdout.buffer.write(encoded + b"\n")
