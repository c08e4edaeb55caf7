"""Keeps HTTP clients from using up the descriptors that probes, snapshots and Kafka need."""

import asyncio
import socket

from uvicorn import Server
from uvicorn.protocols.http.h11_impl import H11Protocol

# A process usually has 1,024 descriptors. Up to three rounds of accepted connections are open
# before the cap takes effect, so the two together use at most 640.
MAX_CONNECTIONS = 256
ACCEPT_AT_ONCE = 128
QUEUED = 2048  # connections that wait to be accepted, and need no descriptor meanwhile
IDLE_SECONDS = 10  # to send a whole request in; uvicorn waits for ever for one that has begun


class BoundedServer(Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # asyncio has one number for the length of the queue and for how many it accepts at once.
        self.config.backlog = ACCEPT_AT_ONCE
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(QUEUED)


class BoundedConnection(H11Protocol):
    """A new connection always gets in, at the cost of the one that has been idle longest."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MAX_CONNECTIONS:
            others = (each for each in self.connections if isinstance(each, BoundedConnection))
            oldest = min(others, key=lambda each: (each._answering, each._timer.when()))
            self.connections.discard(oldest)
            oldest.transport.abort()
        super().connection_made(transport)
        self._timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)
        super().on_response_complete()

    @property
    def _answering(self) -> bool:
        unsent = self.transport.get_write_buffer_size() > 0
        return unsent or (self.cycle is not None and not self.cycle.response_complete)

    def _close_if_idle(self) -> None:
        if not self._answering:
            self.transport.close()
