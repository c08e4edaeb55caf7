"""Settings for /metrics and the page."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from gafcast.daemon.settings.base import Repeats
from gafcast.daemon.settings.engine import InventorySettings


class ServingSettings(InventorySettings):
    listen: str = Field("127.0.0.1:9480", description="HOST:PORT for /metrics and the page.")
    public_url: str | None = Field(
        None,
        description="Where people open the page, for links in alerts and dashboards. "
        "By default, the address that Prometheus scrapes.",
    )
    metrics_cap: int = Field(
        5000,
        ge=0,
        description="Series with metrics of their own. "
        "In a larger fleet only those watched or with an incident have them.",
    )
    watch: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="A station that keeps its metrics past the cap. * stands for any text."
    )
    peer: Annotated[tuple[str, ...], Repeats] = Field(
        (), description="The page of a daemon on another host, to look for stations there too."
    )

    @field_validator("listen")
    @classmethod
    def _has_host_and_port(cls, listen: str) -> str:
        _split(listen)
        return listen

    @field_validator("public_url")
    @classmethod
    def _can_begin_a_link(cls, url: str | None) -> str | None:
        if not url:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or set(url) & set("?# \n"):
            raise ValueError("expected a URL with no query, such as https://gafcast.example.net")
        if "@" in parts.netloc:
            raise ValueError("must not hold a user or password, since it is shown in metrics")
        return url.rstrip("/")

    @property
    def address(self) -> tuple[str, int]:
        return _split(self.listen)


def _split(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:9480, 0.0.0.0:9480 or [::1]:9480")
    return host.strip("[]"), int(port)
