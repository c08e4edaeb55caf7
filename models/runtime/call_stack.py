"""Room on CPython's call stack, for deep work such as importing numba or compiling a loop.

The stack grows in chunks of 16 KB, and a call that crosses into a new one maps and unmaps it
(cpython#142183). A hot loop at that depth is then ten times slower, and an unrelated edit can put
it there. A frame of half a large chunk leaves the other half for all that it calls.
"""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_WORDS = 1 << 14  # and as many are left: about a thousand frames


def with_stack_room(work: Callable[[], Result]) -> Result:
    return work()


with_stack_room.__code__ = with_stack_room.__code__.replace(co_stacksize=_WORDS)
