"""Asks the other workers, so that any one worker's page shows the whole fleet."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector
from uuid import uuid4

import msgspec

from gafcast import InputError

WORKER_HEADER = "Gafcast-Worker"
TIMEOUT_SECONDS = 2.0  # a healthy worker answers in a tenth of it
LARGEST_ANSWER = 64 * 2**20  # bytes: a problem of 300,000 incidents

_PROTOCOL = "2-"  # begins a token; during an upgrade, a worker without it counts as unreachable


class Replies(NamedTuple):
    answers: dict[str, dict[str, Any]]  # by URL, from those that had one
    unreachable: list[str]


class Peers:
    """The list may name this worker too, so that every worker can be given the same one."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.token = _PROTOCOL + uuid4().hex
        self._urls = [url.rstrip("/") for url in urls]
        for parts in map(urlsplit, self._urls):
            if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
                raise InputError(
                    "A peer is a URL without a password, such as http://worker-2:9480."
                )
        # No proxy and no redirects: a question goes to the listed workers and nowhere else.
        self._opener = OpenerDirector()
        self._opener.add_handler(HTTPHandler())
        self._opener.add_handler(HTTPSHandler())

    def ask(self, path: str, query: Mapping[str, str]) -> Replies:
        replies = Replies({}, [])
        if not self._urls:
            return replies
        question = f"{path}?{urlencode(query)}"
        with ThreadPoolExecutor(len(self._urls)) as pool:
            calls = {url: pool.submit(self._get, url + question) for url in self._urls}
        seen = {self.token}
        for url, call in calls.items():
            try:
                worker, answer = call.result()
            except (OSError, HTTPException, ValueError, msgspec.DecodeError):
                replies.unreachable.append(url)
                continue
            if answer is not None and worker not in seen:
                replies.answers[url] = answer
            seen.add(worker)
        return replies

    def _get(self, url: str) -> tuple[str, dict[str, Any] | None]:
        with self._opener.open(url, timeout=TIMEOUT_SECONDS) as response:
            worker = response.headers.get(WORKER_HEADER, "")
            if not worker.startswith(_PROTOCOL) or response.status not in (200, 404):
                raise HTTPException("not a worker's answer")
            if response.status == 404:
                return worker, None
            return worker, msgspec.json.decode(response.read(LARGEST_ANSWER), type=dict[str, Any])
