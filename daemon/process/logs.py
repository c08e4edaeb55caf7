"""The daemon's log: one line a record, as text or JSON, rate-limited and without secrets."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from gafcast.daemon.process.terminal import printable

PERIOD = 60  # seconds over which the limits below hold, for each place that logs
OWN_LINES = 64  # one for each partition of a large daemon
REPEATING_LINES = 2  # from libraries, or with a `kind`: these recur while a fault lasts


def start_logging(form: str, level: str, secrets: Sequence[str], worker: int | None) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.setFormatter(Lines(form == "json", secrets, worker))
    # Libraries stay at warnings whatever the level: kafka-python's debug lines hold the password.
    least = max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()])
    logging.basicConfig(level=least, handlers=[handler], force=True)
    logging.getLogger("gafcast").setLevel(level.upper())
    logging.captureWarnings(True)


def redacted(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


@dataclass(slots=True)
class _Allowance:
    since: float
    used: int = 0


class RateLimit(logging.Filter):
    """The first line of a new period says how many were left out of the last."""

    def __init__(self) -> None:
        super().__init__()
        self._allowances: dict[tuple[str, int, str | None], _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind, now = getattr(record, "kind", None), time.monotonic()
        limit = OWN_LINES if record.name.startswith("gafcast") and not kind else REPEATING_LINES
        place = record.pathname, record.lineno, kind
        allowance = self._allowances.setdefault(place, _Allowance(now))
        if now - allowance.since >= PERIOD:
            record.suppressed = max(allowance.used - limit, 0)
            allowance.since, allowance.used = now, 0
        allowance.used += 1
        return allowance.used <= limit


class Lines(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Sequence[str], worker: int | None) -> None:
        super().__init__()
        self._as_json, self._secrets, self._worker = as_json, secrets, worker

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        when = when.replace("+00:00", "Z")
        # Escaped, so that a station's name can neither forge a line nor drive a terminal.
        message = printable(redacted(record.getMessage(), self._secrets))
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        trace, suppressed = redacted(trace, self._secrets), getattr(record, "suppressed", 0)
        if self._as_json:
            fields = {
                "time": when,
                "level": record.levelname.lower(),
                "logger": record.name,
                "worker": self._worker,
                "message": message,
                "suppressed": suppressed or None,
                "exception": trace or None,
            }
            return msgspec.json.encode({k: v for k, v in fields.items() if v is not None}).decode()
        worker = "" if self._worker is None else f"[worker {self._worker}] "
        source = "" if record.name.startswith("gafcast") else f"{record.name}: "
        more = f" ({suppressed:,} like it were left out)" if suppressed else ""
        return f"{when} {record.levelname:7} {worker}{source}{message}{more}\n{trace}".rstrip()
