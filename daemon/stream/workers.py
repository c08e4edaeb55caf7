"""`--workers N`: N daemons of one group on this host, each a process with its own port."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Thread

from gafcast import InputError
from gafcast.daemon.process.logs import start_logging
from gafcast.daemon.process.memory import collect_seldom, share_one_heap
from gafcast.daemon.settings.run import RunSettings
from gafcast.daemon.stream.broker import Access
from gafcast.daemon.stream.signals import Signals, reloads_held

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2  # that a signal or a worker's death may go unnoticed
RESTART_SECONDS = 5  # from a worker's start to its next: one that keeps failing takes little CPU


def work(settings: RunSettings, signals: Signals, worker: int | None = None) -> None:
    """Be one daemon, until stopped."""
    share_one_heap()
    access = Access(settings, worker)
    start_logging(settings.log_format, settings.log_level, access.secrets, worker)
    peers = []
    if worker is not None:
        host, port = settings.listen.rpartition(":")[0], settings.address[1]
        settings = settings.model_copy(update={"listen": f"{host}:{port + worker}"})
        near = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        peers = [f"http://{near}:{port + n}" for n in range(settings.workers) if n != worker]

    from gafcast.daemon.stream.service import run_daemon  # a supervisor needs no engine

    try:
        run_daemon(settings, access, signals, peers)
    except InputError:
        raise
    except Exception:
        log.exception("Stopping on an unexpected error. A restart resumes from the last snapshot.")
        sys.exit(1)
    finally:
        signals.starting = False  # it is ending already, and a stop would only interrupt that


def supervise(settings: RunSettings, signals: Signals) -> None:
    """A worker that dies is started again. One that finds the settings wrong stops them all."""
    start_logging(settings.log_format, settings.log_level, Access(settings).secrets, None)
    signals.starting = False
    context = multiprocessing.get_context("spawn")
    errors, error_pipe = context.Pipe(duplex=False)
    workers: dict[int, tuple[BaseProcess, float]] = {}
    try:
        while not signals.stop:
            if errors.poll(POLL_SECONDS):
                raise InputError(errors.recv_bytes().decode(errors="replace"))
            reload, signals.reload = signals.reload, False
            for number in range(settings.workers):
                process, started = workers.get(number, (None, -RESTART_SECONDS))
                if process and process.is_alive():
                    if reload and process.pid:
                        os.kill(process.pid, signal.SIGHUP)
                elif time.monotonic() - started >= RESTART_SECONDS and not signals.stop:
                    if process:
                        log.error("Worker %d ended with status %s.", number, process.exitcode)
                    given = settings, number, error_pipe
                    process = context.Process(target=_child, args=given)
                    with reloads_held():
                        process.start()
                    workers[number] = process, time.monotonic()
    finally:
        for process, _ in workers.values():
            process.terminate()
        for process, _ in workers.values():
            process.join()


def _child(settings: RunSettings, worker: int, error_pipe: Connection) -> None:
    signals = Signals().listen()
    collect_seldom()  # a spawned process inherits nothing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signals.stop = True  # an orphan would hold its port against the next start

    Thread(target=follow_parent, name="parent", daemon=True).start()
    try:
        work(settings, signals, worker)
    except InputError as error:
        error_pipe.send_bytes(str(error).encode(errors="replace")[:4000])  # a pipe's atomic size
        sys.exit(2)
