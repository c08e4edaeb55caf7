"""How deeply JSON nests, without parsing it: a parser's own limit varies with the stack."""

import re

MAX_DEPTH = 32  # of a message's objects and arrays

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_NOT_MARKS = _NOT_BRACKETS.replace(b'"', b"")
_ESCAPE = re.compile(rb'\\[\\"]')


def nests_over(payload: bytes, levels: int) -> bool:
    """If the brackets do not pair up, it is for the parser to say so."""
    if len(payload) < 1024 and len(payload.translate(None, _NOT_BRACKETS)) <= 2 * levels:
        return False
    if b"\\" in payload:
        payload = _ESCAPE.sub(b"", payload)
    marks = payload.translate(_AS_SQUARE, _NOT_MARKS)
    brackets = marks.translate(None, b'"')
    if 2 * marks.count(b'""') != len(marks) - len(brackets):  # a string has brackets in it
        brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(levels):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
        if not brackets:
            return False
    return b"[]" in brackets
