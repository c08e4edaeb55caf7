"""Messages that are gzip or zip files, as measurement files are when they are sent whole."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO

from gafcast.daemon.inputs.formats import xml_3gpp
from gafcast.daemon.inputs.formats.point import malformed
from gafcast.daemon.inputs.parse.values import UnreadableError

MAX_UNPACKED = 64 << 20  # bytes of one message; measurement files shrink about twentyfold
MAX_HELD = 8 << 20  # of those, in formats that are parsed whole, which XML is not
MAX_LAYERS = 2  # a zip of gzipped files
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"

_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others unpack all that they are given
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile)


def matches(payload: bytes) -> bool:
    return payload.startswith((GZIP, ZIP))


def contents(payload: bytes) -> list[bytes]:
    found, room = [payload], MAX_UNPACKED
    try:
        for _ in range(MAX_LAYERS):
            layer, found = found, []
            for each in layer:
                if not matches(each):
                    found.append(each)
                    continue
                for member in _members(each):
                    found.append(_unpacked(member, room))
                    room -= len(found[-1])
    except _DAMAGE:
        raise malformed("the gzip or zip file is damaged, cut off or encrypted") from None
    if not found or any(map(matches, found)):
        raise malformed("the archive is empty, or packed more than twice")
    if sum(len(each) for each in found if not xml_3gpp.matches(each)) > MAX_HELD:
        raise UnreadableError("too_large", f"it unpacks to over {MAX_HELD >> 20} MiB")
    return found


def _unpacked(member: BufferedIOBase, room: int) -> bytes:
    content = BytesIO()
    while content.write(member.read(1 << 16)):
        if content.tell() > room:
            raise UnreadableError("too_large", f"it unpacks to over {MAX_UNPACKED >> 20} MiB")
    return content.getvalue()


def _members(payload: bytes) -> Iterator[BufferedIOBase]:
    if payload.startswith(GZIP):
        yield gzip.GzipFile(fileobj=BytesIO(payload))
        return
    archive = zipfile.ZipFile(BytesIO(payload))
    for member in archive.infolist():
        if member.compress_type not in _BOUNDED:
            raise malformed("the zip file is packed by a method other than deflate")
        if member.file_size and not member.filename.startswith(("__MACOSX", ".")):
            yield archive.open(member)  # type: ignore[misc]
