"""Turns settings into kafka-python's clients, and its failures into messages."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote, urlsplit

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from gafcast import InputError
from gafcast.daemon.process.logs import redacted
from gafcast.daemon.settings.broker import BrokerSettings

# Where gafcast's defaults differ from kafka-python's. `--kafka-option` overrides these.
_TUNED = {
    "client_id": "gafcast",
    "metrics_enabled": False,
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2000,  # a broker that is back is found within seconds
    "metadata_max_age_ms": 15_000,  # and so are added partitions
    "session_timeout_ms": 10_000,  # how long a killed daemon keeps its partitions
    "heartbeat_interval_ms": 1000,
    "isolation_level": "read_committed",
    "fetch_max_bytes": 8 << 20,
    "batch_size": 256 << 10,
    "linger_ms": 5,
}


def _never_creating_topics(**config: Any) -> Any:
    """kafka-python takes `allow_auto_create_topics` but does not hand it on. A deleted topic would
    come back, empty and with the broker's defaults."""
    client = KafkaConsumer.DEFAULT_CONFIG["kafka_client"](**config)
    client.cluster.config["allow_auto_create_topics"] = False
    return client


# Nothing is lost or skipped only as long as these hold.
_FIXED = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "allow_auto_create_topics": False,
    "kafka_client": _never_creating_topics,
    "acks": -1,
    "partition_assignment_strategy": (StickyPartitionAssignor,),  # a move may cost a rebuild
}

_OWN_OPTIONS = {
    "bootstrap_servers": "--kafka",
    "group_id": "--group",
    "security_protocol": "--security-protocol",
    "sasl_mechanism": "--sasl-mechanism",
    "sasl_plain_username": "--sasl-username",
    "sasl_plain_password": "GAFCAST_SASL_PASSWORD",
    "ssl_cafile": "--tls-ca",
    "ssl_certfile": "--tls-cert",
    "ssl_keyfile": "--tls-key",
}
_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_DEFAULTS |= KafkaConsumer.DEFAULT_CONFIG | {"receive_buffer_bytes": 0, "send_buffer_bytes": 0}
# The others whose default is None take Python objects, or would change what the records mean.
_TEXTS = {
    "compression_type",
    "group_instance_id",
    "proxy_url",
    "sasl_kerberos_domain_name",
    "sasl_kerberos_name",
    "ssl_ciphers",
    "ssl_crlfile",
    "ssl_password",
}

_BOOTSTRAP_FAILURE = r"Bootstrap \w+ to \S+ failed: (?:\[Error \d+] \w+: )?(.*) \(backoff .*"

# No retry mends these.
REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.FencedInstanceIdError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidGroupIdError,
    errors.InvalidSessionTimeoutError,
)


class BrokerError(Exception):
    """A request failed, and may succeed later."""


class Access:
    """`worker` keeps the static group memberships of one host's workers apart."""

    def __init__(self, settings: BrokerSettings, worker: int | None = None) -> None:
        self.settings = settings
        password = _password(settings)
        given: dict[str, Any] = {
            name: _option(name, value.get_secret_value())
            for name, value in settings.kafka_option.items()
        }
        if worker is not None and "group_instance_id" in given:
            given["group_instance_id"] += f"-{worker}"
        self.secrets = _secrets(password, given)
        self._config = _TUNED | given | _FIXED
        self._config |= {
            "bootstrap_servers": settings.kafka.split(","),
            "security_protocol": settings.protocol,
        }
        self.request_seconds = (_DEFAULTS | self._config)["request_timeout_ms"] / 1000
        if "SASL" in settings.protocol:
            self._config |= {
                "sasl_mechanism": settings.sasl_mechanism,
                "sasl_plain_username": settings.sasl_username,
                "sasl_plain_password": password,
            }
        if "SSL" in settings.protocol:
            self._config["ssl_context"] = _tls(settings, given)

    def client(self, kind: Any, **particular: Any) -> Any:
        """Connect, raising kafka-python's own errors."""
        config = {key: value for key, value in self._config.items() if key in kind.DEFAULT_CONFIG}
        return kind(**config | particular)

    def first_client(self, kind: Any, **particular: Any) -> Any:
        """Connect at start-up, where a failure means wrong settings."""
        with hushed() as complaints:
            try:
                return self.client(kind, **particular)
            except (errors.KafkaConfigurationError, ValueError) as error:
                raise InputError(f"--kafka-option: {self.describe(error)}") from None
            except errors.KafkaError as error:
                cause = self.describe(complaints[0] if complaints else error)
        raise InputError(
            f"Cannot connect to Kafka at {self.settings.kafka} with {self.settings.protocol}: "
            f"{cause}. {_remedy(cause, self.settings.protocol)}"
        )

    @contextmanager
    def starting(self) -> Iterator[None]:
        """At start-up a failed request is not tried again."""
        try:
            yield
        except BrokerError as error:
            raise InputError(f"Kafka at {self.settings.kafka} did not answer: {error}.") from None

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except REFUSALS as error:
            raise InputError(f"Kafka refuses this client: {self.describe(error)}") from None
        except errors.KafkaError as error:
            raise BrokerError(self.describe(error)) from None

    def describe(self, error: object) -> str:
        return redacted(str(error), self.secrets)[:400].rstrip(".")


def _password(settings: BrokerSettings) -> str | None:
    if settings.sasl_password_file is None:
        return settings.sasl_password.get_secret_value() if settings.sasl_password else None
    try:
        return settings.sasl_password_file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:  # the path stays out: a password may have been typed in its place
        raise InputError(f"--sasl-password-file: {error.strerror}.") from None
    except UnicodeError:
        raise InputError("--sasl-password-file: the file is not UTF-8 text.") from None


def _secrets(password: str | None, given: dict[str, Any]) -> list[str]:
    proxy = urlsplit(given.get("proxy_url", "")).password or ""
    return [text for text in (password, given.get("ssl_password"), proxy, unquote(proxy)) if text]


def _option(name: str, text: str) -> object:
    """The value in the type of kafka-python's default. No message quotes it."""
    default = _DEFAULTS.get(name)
    try:
        if name in _OWN_OPTIONS:
            problem = f"is set with {_OWN_OPTIONS[name]}"
        elif name not in _DEFAULTS:
            near = "".join(f"; did you mean {n}?" for n in get_close_matches(name, _DEFAULTS, 1))
            problem = f"is not a setting of kafka-python{near}"
        elif name == "api_version":
            return tuple(int(part) for part in text.split("."))
        elif name in _FIXED or not (name in _TEXTS or isinstance(default, str | int | float)):
            problem = "cannot be changed: gafcast depends on it"
        elif isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        elif name == "proxy_url":
            return urlsplit(text).geturl()
        else:
            return int(text) if isinstance(default, int | float) else text
    except (KeyError, ValueError):
        example = {"api_version": "2.3", "proxy_url": "socks5://HOST:PORT"}.get(name, default)
        problem = f"takes a value such as {example}"
    raise InputError(f"--kafka-option {name} {problem}")


def _tls(settings: BrokerSettings, given: dict[str, Any]) -> ssl.SSLContext:
    """Made here so that a wrong file is named at once, not retried as a failed connection."""
    option = f"--tls-ca {settings.tls_ca}"
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        context.check_hostname = given.get("ssl_check_hostname", True)
        if settings.tls_cert:
            option = "--tls-cert and --tls-key"
            password = given.get("ssl_password", "")  # with None, OpenSSL prompts for it
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
        if "ssl_crlfile" in given:
            option = "--kafka-option ssl_crlfile"
            context.load_verify_locations(given["ssl_crlfile"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if "ssl_ciphers" in given:
            option = "--kafka-option ssl_ciphers"
            context.set_ciphers(given["ssl_ciphers"])
    except OSError as error:
        raise InputError(f"Cannot use {option}: {error.strerror or error}") from None
    return context


def _remedy(cause: str, protocol: str) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return "Name the authority that signed the broker's certificate with --tls-ca."
    if "Sasl" in cause:
        return "Check --sasl-username, the password and --sasl-mechanism."
    # A broker hangs up as it refuses a login, and kafka-python may lose its answer.
    if "socket disconnected" in cause and protocol.startswith("SASL"):
        return "Check --sasl-username, the password, --sasl-mechanism and --security-protocol."
    return "Check that a broker listens there, and that it expects this --security-protocol."


@contextmanager
def hushed() -> Iterator[list[str]]:
    """Keeps kafka-python out of the log, and collects what it says of connections.

    It only logs why it could not connect, and then raises a bare time-out. And in closing, it
    reports the requests that it cancels as errors.
    """
    said: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if found := re.fullmatch(_BOOTSTRAP_FAILURE, record.getMessage(), re.DOTALL):
                said.append(found[1])

    logger, listener = logging.getLogger("kafka.net.manager"), Listener()
    library = logging.getLogger("kafka")
    logger.setLevel(logging.WARNING)  # even with --log-level error
    logger.addHandler(listener)
    library.propagate = False
    try:
        yield said
    finally:
        logger.removeHandler(listener)
        logger.setLevel(logging.NOTSET)
        library.propagate = True
