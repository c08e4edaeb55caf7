"""Fetches Avro schemas by id from a registry with Confluent's API."""

import json
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from gafcast import InputError
from gafcast.daemon.inputs.parse.values import UnreadableError
from gafcast.daemon.settings.fields import FieldSettings

TIMEOUT_SECONDS = 3  # of a request; the consumer group waits meanwhile
RETRY_SECONDS = 1  # after a failure, during which the registry is not asked again
UNKNOWN_SECONDS = 60  # for which an unknown id stays so: it may be registered later
MAX_ANSWER = 8 << 20  # bytes
MAX_REFERENCES = 100  # schemas that one schema is built from
MAX_UNKNOWN = 10_000  # ids remembered; damaged messages name ids at random
NO_SUCH_SCHEMA = 40403  # the registry's own error code. Any other 404 is from a wrong URL.


class RegistryDownError(InputError):
    """No answer was had, so nothing is known of the message: it must be read again later."""


class SchemaRegistry:
    def __init__(self, settings: FieldSettings, parse: Callable[[list[str]], Any]) -> None:
        """`parse` makes a schema of its text, which follows those that it refers to."""
        assert settings.schema_registry
        url = urlsplit(settings.schema_registry.get_secret_value())
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl().rstrip("/")
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        self._login = f"Basic {b64encode(login.encode()).decode()}" if url.username else None
        try:
            self._tls = ssl.create_default_context(cafile=settings.schema_registry_ca)
        except OSError as error:
            raise InputError(f"--schema-registry-ca: {error.strerror}") from None
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as for brokers: it refuses private CAs
        self._parse = parse
        self._schemas: dict[int, Any] = {}
        self._unusable: dict[int, tuple[float, str]] = {}  # until when, and why
        self._down: tuple[float, str] = 0, ""

    def schema(self, number: int) -> Any:
        if number in self._schemas:
            return self._schemas[number]
        until, why = self._unusable.get(number, (0, ""))
        if time.monotonic() >= until:
            try:
                self._schemas[number] = self._parse(self._texts(f"/schemas/ids/{number}", set()))
                return self._schemas[number]
            except UnreadableError as error:
                if len(self._unusable) >= MAX_UNKNOWN:
                    self._unusable.clear()
                _, why = self._unusable[number] = time.monotonic() + UNKNOWN_SECONDS, error.detail
        raise UnreadableError("no_schema", f"schema {number}: {why}")

    def _texts(self, path: str, seen: set[str]) -> list[str]:
        seen.add(path)
        if len(seen) > MAX_REFERENCES:
            raise UnreadableError("no_schema", f"it refers to over {MAX_REFERENCES} others")
        answer, texts = self._get(path), []
        if answer.get("schemaType", "AVRO") != "AVRO":
            raise UnreadableError("no_schema", "it is not Avro, and the message is not JSON")
        for reference in answer.get("references") or ():
            subject, version = (
                quote(str(reference.get(key)), "") for key in ("subject", "version")
            )
            if (inner := f"/subjects/{subject}/versions/{version}?deleted=true") not in seen:
                texts += self._texts(inner, seen)
        return [*texts, answer["schema"]]

    def _get(self, path: str) -> dict[str, Any]:
        until, why = self._down
        if time.monotonic() >= until:
            request = Request(self._url + path, headers={"Accept": "application/json"})
            if self._login:
                request.add_unredirected_header("Authorization", self._login)
            try:
                with urlopen(request, timeout=TIMEOUT_SECONDS, context=self._tls) as response:
                    if "schema" in (answer := _object(response)):
                        return answer
                why = "does not answer as a schema registry does"
            except HTTPError as error:
                if _object(error).get("error_code") == NO_SUCH_SCHEMA:
                    raise UnreadableError("no_schema", "the registry does not have it") from None
                why = f"answers with HTTP status {error.code}"
            except (OSError, HTTPException) as error:
                why = f"cannot be reached: {getattr(error, 'reason', error)}"
            self._down = time.monotonic() + RETRY_SECONDS, why
        raise RegistryDownError(f"the schema registry at {self._url} {why}")


def _object(response: Any) -> dict[str, Any]:
    try:
        answer = json.loads(response.read(MAX_ANSWER))
    except (ValueError, OSError, HTTPException, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}
