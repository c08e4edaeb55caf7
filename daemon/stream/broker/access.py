"""Turns settings into kafka-python's clients, and its failures into messages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from kafka import errors

from gafcast import InputError
from gafcast.daemon.process.logs import redacted
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker.msk import Signer
from gafcast.daemon.stream.broker.oauth import Tokens
from gafcast.daemon.stream.broker.options import client_config
from gafcast.daemon.stream.broker.tls import broker_context
from gafcast.daemon.stream.broker.workarounds import library_log_muted

RETRY_SECONDS = 0.5  # between tries of a request at start-up
RECENT_SECRETS = 8  # tokens and keys that expire: older ones are of no use to anybody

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

Answer = TypeVar("Answer")


class BrokerError(Exception):
    """A request failed, and may succeed later."""


class Access:
    """`worker` keeps the static group memberships of one host's workers apart.

    `secrets` is what no message may show. It gains each token as that is issued.
    """

    def __init__(self, settings: BrokerSettings, worker: int | None = None) -> None:
        self.settings, self._starting = settings, False
        config = self._config = client_config(settings, worker)
        self.request_seconds = config["request_timeout_ms"] / 1000
        password, proxy = _password(settings), urlsplit(config.get("proxy_url", "")).password
        given = password, config.get("ssl_password"), proxy, unquote(proxy or "")
        self.secrets = [text for text in given if text]
        self._given_secrets = len(self.secrets)
        if "SASL" in settings.protocol:
            config |= {"sasl_mechanism": settings.mechanism, **self._login(password)}
        if "SSL" in settings.protocol:
            config["ssl_context"] = broker_context(settings, config)

    def client(self, kind: Any, **particular: Any) -> Any:
        """Connect, raising kafka-python's own errors."""
        config = {key: value for key, value in self._config.items() if key in kind.DEFAULT_CONFIG}
        return kind(**config | particular)

    def first_client(self, kind: Any, **particular: Any) -> Any:
        """Connect at start-up, where a failure means wrong settings."""
        try:
            with library_log_muted():
                self._fetch_credentials()
                return self.client(kind, **particular)
        except (errors.KafkaConfigurationError, ValueError) as error:
            raise InputError(f"--kafka-option: {self.describe(error)}") from None
        except errors.KafkaError as error:
            cause, settings = self.describe(error), self.settings
        raise InputError(
            f"Cannot connect to Kafka at {settings.kafka} with {settings.protocol}: "
            f"{cause}. {_remedy(cause, settings)}"
        )

    @contextmanager
    def starting(self) -> Iterator[None]:
        """At start-up, a request that keeps failing is fatal."""
        self._starting = True
        try:
            yield
        except BrokerError as error:
            raise InputError(f"Kafka at {self.settings.kafka} did not answer: {error}.") from None
        finally:
            self._starting = False

    def ask(self, request: Callable[..., Answer], *given: Any, **more: Any) -> Answer:
        """At start-up it is tried again, for as long as a cluster takes to drop a dead broker."""
        deadline = None
        while True:
            try:
                with self.translated():
                    return request(*given, **more)
            except BrokerError:
                deadline = deadline or time.monotonic() + self.request_seconds
                if not self._starting or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except REFUSALS as error:
            raise InputError(f"Kafka refuses this client: {self.describe(error)}") from None
        except errors.KafkaError as error:
            raise BrokerError(self.describe(error)) from None

    def describe(self, error: object) -> str:
        text = str(error).removeprefix("KafkaConnectionError: ")
        return redacted(text, self.secrets)[:400].rstrip(".")

    def _login(self, password: str | None) -> dict[str, Any]:
        match self.settings.mechanism:
            case "OAUTHBEARER":
                tokens = Tokens(self.settings, str(password), self._hide)
                return {"sasl_oauth_token_provider": tokens}
            case "AWS_MSK_IAM":
                return {"sasl_oauth_token_provider": Signer(self._hide)}
        return {"sasl_plain_username": self.settings.sasl_username, "sasl_plain_password": password}

    def _fetch_credentials(self) -> None:
        """Before connecting, so that a fault in them is told at once and not as a time-out."""
        match self._config.get("sasl_oauth_token_provider"):
            case Tokens() as tokens:
                tokens.token()
            case Signer() as signer:
                signer.sign(self._config["bootstrap_servers"][0].partition(":")[0])

    def _hide(self, secret: str) -> None:
        if secret not in self.secrets:
            self.secrets.append(secret)
            del self.secrets[self._given_secrets : -RECENT_SECRETS]


def _password(settings: BrokerSettings) -> str | None:
    if settings.sasl_password_file is None:
        return settings.sasl_password.get_secret_value() if settings.sasl_password else None
    try:
        return settings.sasl_password_file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:  # the path stays out: a password may have been typed in its place
        raise InputError(f"--sasl-password-file: {error.strerror}.") from None
    except UnicodeError:
        raise InputError("--sasl-password-file: the file is not UTF-8 text.") from None


def _remedy(cause: str, settings: BrokerSettings) -> str:
    login = {
        "OAUTHBEARER": "--sasl-username, the client's secret, the --oauth-* options",
        "AWS_MSK_IAM": "the AWS credentials, their IAM policy",
    }.get(settings.mechanism, "--sasl-username, the password")
    if "mismatch" in cause:
        return "Use a host name that the certificate lists."
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        if "expired" in cause or "not yet valid" in cause:
            return "Check the certificate's dates, and this host's clock."
        if settings.tls_ca:
            return f"{settings.tls_ca} does not hold the authority that signed the certificate."
        return "Name the authority that signed the certificate with --tls-ca."
    if "ALERT_CERTIFICATE" in cause or "BAD_CERTIFICATE" in cause or "UNKNOWN_CA" in cause:
        return "The broker wants a client certificate that it trusts: see --tls-cert."
    if cause.startswith(("--oauth-token-url", "AWS_MSK_IAM")) or "Sasl" in cause:
        return f"Check {login} and --sasl-mechanism."
    # A broker hangs up as it refuses a login, and kafka-python may lose its answer.
    if "socket disconnected" in cause and "SASL" in settings.protocol:
        return f"Check {login}, --sasl-mechanism and --security-protocol."
    if "socket disconnected" in cause and settings.protocol == "SSL":
        return (
            "Check --security-protocol, and whether the broker wants a --tls-cert that it trusts."
        )
    return "Check that a broker listens there, and that it expects this --security-protocol."
