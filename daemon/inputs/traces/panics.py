"""polars prints a panic, past `sys.stderr`, before it raises one. It has no switch for that."""

import faulthandler
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

_Result = TypeVar("_Result")

_STDERR = 2
_PIPE_BYTES = 1 << 20  # more than a pipe holds
_ONE_AT_A_TIME = threading.Lock()  # the whole process has one standard error


def without_printed_panic(work: Callable[[], _Result]) -> _Result:
    """Holds back standard error during brief `work`, and passes it on unless `work` raises."""
    with _ONE_AT_A_TIME, ExitStack() as stack:
        # A pipe needs no writable folder. It must not block, since nothing drains it meanwhile.
        held, holder = os.pipe()
        real = os.dup(_STDERR)
        for descriptor in (held, holder, real):
            stack.callback(os.close, descriptor)
        os.set_blocking(held, False)
        os.set_blocking(holder, False)
        if not faulthandler.is_enabled():  # an abort, which nothing can catch, must not be silent
            faulthandler.enable(real)
            stack.callback(faulthandler.disable)
        os.dup2(holder, _STDERR)
        try:
            result = work()
        finally:
            os.dup2(real, _STDERR)
        with suppress(OSError):  # nothing was written
            os.write(_STDERR, os.read(held, _PIPE_BYTES))
    return result
