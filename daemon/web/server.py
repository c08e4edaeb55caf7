"""The HTTP server. It runs in a thread of its own, and changes nothing."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from gafcast import InputError
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.metrics.monitor import Monitor
from gafcast.daemon.metrics.selection import watcher
from gafcast.daemon.settings.serving import ServingSettings

if TYPE_CHECKING:
    from starlette.applications import Starlette
    from starlette.routing import BaseRoute

GZIP_LEVEL = 1  # the quickest; metrics repeat themselves so much that it is enough
SHUTDOWN_SECONDS = 2  # that requests in progress get at shutdown
TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@contextmanager
def serve(
    settings: ServingSettings, state: Path | None = None, peers: Sequence[str] = ()
) -> Iterator[Monitor]:
    """`state` is where the page keeps incidents' evidence; `peers` are the other workers' URLs."""
    import uvicorn

    from gafcast.daemon.web.connections import BoundedConnection, BoundedServer
    from gafcast.daemon.web.page import Page

    inventory = read_inventory(settings.inventory) if settings.inventory else {}
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(settings))
        peers, watched = [*peers, *settings.peer], watcher(settings.watch)
        page = Page(state, settings.metrics_cap, peers, inventory, watched)
        stack.enter_context(closing(page))
        monitor = Monitor(settings, inventory, page, _url(listener))
        config = uvicorn.Config(
            _application(monitor, page.routes(monitor.status)),
            log_config=None,
            log_level="error",  # a port scanner's bad requests are no news
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            http=BoundedConnection,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        config.load()
        server = BoundedServer(config)
        thread = Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield monitor
        finally:
            server.should_exit = True
            thread.join()


def _bind(settings: ServingSettings) -> socket.socket:
    host, port = settings.address
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {settings.listen}: {cause}. Give another address with --listen."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _application(monitor: Monitor, page: Sequence["BaseRoute"]) -> "Starlette":
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.gzip import GZipMiddleware
    from starlette.requests import Request
    from starlette.responses import PlainTextResponse, Response
    from starlette.routing import Route

    def metrics(request: Request) -> Response:
        asked_at = str(request.base_url).rstrip("/")
        return Response(monitor.exposition(asked_at), media_type=TEXT_FORMAT)

    def probe(path: str, check: Callable[[], tuple[bool, str]]) -> Route:
        # A coroutine, so that it never queues for a thread behind slow requests.
        async def answer(request: Request) -> Response:
            good, why = check()
            return PlainTextResponse(why + "\n", 200 if good else 503)

        return Route(path, answer)

    own = [
        Route("/metrics", metrics),
        probe("/healthz", monitor.status.health),
        probe("/readyz", monitor.status.readiness),
    ]
    compressed = Middleware(GZipMiddleware, compresslevel=GZIP_LEVEL)
    return Starlette(routes=[*own, *page], middleware=[compressed])
