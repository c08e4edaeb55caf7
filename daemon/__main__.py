"""The `gafcast` command's first lines, which import nothing slow."""

import signal
import sys

from gafcast.models.runtime.call_stack import with_stack_room


def main() -> None:
    is_daemon = sys.argv[1:2] == ["run"]
    # A reload asked for while `run` is still importing would kill it. `Signals` lets it through.
    if is_daemon and hasattr(signal, "SIGHUP"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])

    from gafcast.daemon import cli

    if not is_daemon:  # stop as on Ctrl-C, which leaves no unfinished files
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with_stack_room(cli.main)


if __name__ == "__main__":
    main()
