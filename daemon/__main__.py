"""The `gafcast` command's first lines, which import nothing slow."""

import signal
import sys

from gafcast.models.runtime.call_stack import with_stack_room


def main() -> None:
    # A reload asked for while `run` is still importing would kill it. `Signals` lets it through.
    if sys.argv[1:2] == ["run"] and hasattr(signal, "SIGHUP"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])

    from gafcast.daemon import cli

    with_stack_room(cli.main)


if __name__ == "__main__":
    main()
