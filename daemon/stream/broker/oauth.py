"""Tokens for OAUTHBEARER, by OAuth's client credentials grant (RFC 6749, section 4.4)."""

import base64
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from threading import Lock
from typing import Annotated
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import (
    HTTPDefaultErrorHandler,
    HTTPErrorProcessor,
    HTTPHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
)

import msgspec
from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from gafcast.daemon.settings.broker import BrokerSettings, is_loopback
from gafcast.daemon.stream.broker.tls import verifying_context

log = logging.getLogger(__name__)

REQUEST_SECONDS = 5  # half a group's session, since heartbeats wait meanwhile
RETRY_SECONDS = 5  # after a failure, however many connections want a token
RENEWAL_SHARE = 0.5  # of a token's life; the rest is for riding out a failure of the endpoint
ANSWER_BYTES = 1 << 20  # a token has a few thousand


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(min_length=1)]
    expires_in: float = 60  # seconds; it is optional, and few tokens live less


class _Refusal(msgspec.Struct):
    error: str
    error_description: str = ""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """All of a process's clients share one. `on_secret` hears each token before it is used."""

    def __init__(
        self, settings: BrokerSettings, secret: str, on_secret: Callable[[str], None]
    ) -> None:
        url = str(settings.oauth_token_url)
        login = f"{quote(str(settings.sasl_username), safe='')}:{quote(secret, safe='')}"
        wishes = {"scope": settings.oauth_scope, "audience": settings.oauth_audience}
        form = {"grant_type": "client_credentials"} | {k: v for k, v in wishes.items() if v}
        self._request = url, urlencode(form).encode(), base64.b64encode(login.encode()).decode()
        self._opener = OpenerDirector()  # without redirects, which would carry the secret along
        for handler in (
            ProxyHandler({} if is_loopback(url) else None),
            HTTPHandler(),
            HTTPSHandler(context=verifying_context(settings, system=True)),
            HTTPErrorProcessor(),
            HTTPDefaultErrorHandler(),
        ):
            self._opener.add_handler(handler)
        self._extensions, self._on_secret, self._lock = settings.oauth_extension, on_secret, Lock()
        self._token = self._problem = ""
        self._renew_at = self._expires_at = 0.0

    def token(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._renew()
            if time.monotonic() >= self._expires_at:  # not a refused login: that ends the daemon
                raise errors.KafkaConnectionError(f"--oauth-token-url: {self._problem}")
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _renew(self) -> None:
        url, form, login = self._request
        headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        asked_at = time.monotonic()
        try:
            with self._opener.open(Request(url, form, headers), timeout=REQUEST_SECONDS) as answer:
                grant = msgspec.json.decode(answer.read(ANSWER_BYTES), type=_Grant, strict=False)
        except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
            self._problem, self._renew_at = _explain(error), time.monotonic() + RETRY_SECONDS
            if self._token:
                log.warning("No new token: %s.", self._problem, extra={"kind": "token"})
            return
        self._on_secret(grant.access_token)
        self._token, self._problem = grant.access_token, "its token has expired"
        self._renew_at = asked_at + RENEWAL_SHARE * grant.expires_in
        self._expires_at = asked_at + grant.expires_in


def _explain(error: Exception) -> str:
    if isinstance(error, HTTPError):
        with error, suppress(OSError, HTTPException, ValueError, msgspec.DecodeError):
            refusal = msgspec.json.decode(error.read(ANSWER_BYTES), type=_Refusal)
            return f"it answered {error.code}, {refusal.error} {refusal.error_description}".strip()
        return f"it answered {error.code}"
    if isinstance(error, msgspec.DecodeError):
        return "its answer holds no access_token"
    return str(getattr(error, "reason", error))
