"""Where results go. Checked first, so that minutes of work are not lost to a typing mistake."""

import os
import sys
from pathlib import Path

import msgspec

from gafcast import InputError

IMAGES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")


def check_destination(option: str, path: Path | None, suffixes: tuple[str, ...]) -> None:
    """No trace or model has one of these suffixes, so none can be overwritten."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{option} {path}: name a file that ends in {' or '.join(suffixes)}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{option}: {path.parent} is not a folder that can be written in.")


def print_json(document: object) -> None:
    """NaN becomes null."""
    encoded = msgspec.json.encode(document, enc_hook=lambda array: array.tolist())
    sys.stdout.buffer.write(encoded + b"\n")
