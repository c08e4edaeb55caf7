"""Model files: safetensors, with a JSON description in the header. Reading one runs no code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gafcast import InputError
from gafcast.models.trained.architecture import Description

FORMAT_VERSION = "1"
MAX_BYTES = 256 * 2**20  # the largest model that `train` can write is a quarter of this

Weights = Mapping[str, NDArray[Any]]


class ModelFile(NamedTuple):
    description: Description
    weights: Weights
    digest: str


def digest_of(description: Description, weights: Weights) -> str:
    """A hash of everything in a file, which the file also holds as its checksum."""
    return _digest(msgspec.json.encode(description), weights)


def write_model_file(path: Path, description: Description, weights: Weights) -> None:
    """The file appears whole or not at all, so a daemon may reload it at any moment."""
    # One key, since safetensors writes several in random order and equal models should be equal.
    header = _Header(
        FORMAT_VERSION,
        digest_of(description, weights),
        msgspec.Raw(msgspec.json.encode(description)),
    )
    content = save(dict(weights), {"gafcast": msgspec.json.encode(header).decode()})
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def read_model_file(path: Path) -> ModelFile:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `gafcast train` writes one.")
    try:
        return _read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise unusable(path, error) from None


def unusable(path: Path, cause: object) -> InputError:
    # The cause may quote the file, so it is cut short and escaped.
    return InputError(f"{path} is not a usable gafcast model file: {ascii(str(cause)[:200])[1:-1]}")


class _Header(msgspec.Struct):
    format_version: str
    checksum: str = ""
    description: msgspec.Raw = msgspec.Raw()


def _read(path: Path) -> ModelFile:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    with safe_open(path, "np") as file:
        text = (file.metadata() or {}).get("gafcast")
        if text is None:
            raise ValueError("it was not written by `gafcast train`")
        header = msgspec.json.decode(text, type=_Header)
        if header.format_version != FORMAT_VERSION:
            raise ValueError(
                f"its format version is {header.format_version}, and this release reads version "
                f"{FORMAT_VERSION}. Upgrade gafcast."
            )
        weights = {name: file.get_tensor(name) for name in file.offset_keys()}
    if _digest(bytes(header.description), weights) != header.checksum:
        raise ValueError("it is damaged, as its checksum does not match")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("some weights are not finite")
    description = msgspec.json.decode(header.description, type=Description)
    return ModelFile(description, weights, header.checksum)


def _digest(description: bytes, weights: Weights) -> str:
    digest = hashlib.sha256(description)
    for name, array in sorted(weights.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()
