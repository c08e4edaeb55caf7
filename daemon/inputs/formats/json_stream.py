"""The objects in a file of JSON: one a line, indented one after another, or in an array."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from gafcast.daemon.inputs.parse.values import UnreadableError

PIECE = 1 << 17  # characters read at once
MAX_MESSAGE = 32 << 20  # in a file; parsed, it can take twenty times as much
MAX_BROKEN = 1000  # messages in a row, after which the file is taken to be something else

_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff]++|(?:#|//|```)[^\n]*+\n)*+")


def json_objects(stream: IO[str]) -> Iterator[tuple[int, Any]]:
    """Each one's line, and the object or its error. A broken one spoils no other."""
    parse = json.JSONDecoder().raw_decode
    text, at, line, broken, ended = "", 0, 1, 0, False
    while True:
        start = between.end() if (between := _BETWEEN.match(text, at)) else at
        line, at = line + text.count("\n", at, start), start
        try:
            found, end = parse(text, at)
        except (ValueError, RecursionError) as error:
            found, end = None, getattr(error, "pos", at)
        if type(found) is not dict:
            if not ended and text.find("\n", end) < 0:  # it may only be the piece that ends here
                if len(text) - at > MAX_MESSAGE:
                    limit = f"{MAX_MESSAGE >> 20} MiB"
                    raise UnreadableError("too_large", f"line {line} has a message over {limit}")
                more = stream.read(max(PIECE, min(len(text) - at, MAX_MESSAGE // 4)))
                text, at, ended = text[at:] + (more or "\n"), 0, not more
                continue
            if at == len(text):
                return
            if (broken := broken + 1) > MAX_BROKEN:
                raise UnreadableError("bad_json", f"is not JSON from before line {line}")
            found, end = UnreadableError("bad_json", "it is not a JSON object"), _next(text, at)
        else:
            broken = 0
        yield line, found
        line, at = line + text.count("\n", at, end), end


def _next(text: str, at: int) -> int:
    """Where a line opens an object that is not inside the one at `at`, to judge by its indent."""
    indent = min(at - text.rfind("\n", 0, at) - 1, 64)
    found = re.compile(rf"\n[ \t]{{0,{indent}}}[{{\[]").search(text, at)
    return found.start() if found else len(text)
