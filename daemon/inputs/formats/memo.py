"""Remembers what follows from a message's names, which a feed repeats at every step."""

from collections.abc import Callable, Hashable
from typing import TypeVar

MAX_CHARACTERS = (
    32 << 20
)  # of all entries: far above a feed's layouts, and a bound on a hostile one's

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class Memo(dict[Key, Result]):
    """Unlike `lru_cache`, it is bounded by the size of its entries, which the sender chooses."""

    def __init__(self, compute: Callable[[Key], Result]) -> None:
        self._compute, self._size = compute, 0

    def __missing__(self, key: Key) -> Result:
        result = self._compute(key)
        size = len(repr(key)) + len(repr(result))
        if self._size + size > MAX_CHARACTERS:
            self.clear()
            self._size = 0
        self._size += size
        self[key] = result
        return result
