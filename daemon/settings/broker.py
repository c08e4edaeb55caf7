"""How to reach Kafka. These mean the same in `run`, `feed` and `check`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from gafcast.daemon.settings.base import Settings

Protocol: TypeAlias = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism: TypeAlias = Literal[
    "SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"
]

LONGEST_TOPIC = 249 - len(".forecasts")  # Kafka's limit, which the output topics must meet too
_PASSWORDLESS = ("AWS_MSK_IAM", "GSSAPI")  # these find credentials in the environment


class BrokerSettings(Settings):
    kafka: str = Field(description="HOST:PORT of a broker. Separate several with commas.")
    topic: str = Field(description="The topic of samples.")
    security_protocol: Protocol | None = Field(
        None,
        description="By default SASL_SSL with a login, SSL with a TLS file, else PLAINTEXT.",
    )
    sasl_mechanism: Mechanism | None = Field(
        None, description="By default OAUTHBEARER with --oauth-token-url, else SCRAM-SHA-512."
    )
    sasl_username: str | None = Field(None, description="The user name, or OAuth's client id.")
    sasl_password: SecretStr | None = Field(
        None,
        description="Its password or client secret. "
        "Other users can see a flag, so set GAFCAST_SASL_PASSWORD.",
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds the password.")
    oauth_token_url: str | None = Field(None, description="Where OAuth's client gets its tokens.")
    oauth_scope: str | None = Field(None, description="The scopes to ask for, with spaces between.")
    oauth_audience: str | None = Field(None, description="The audience to ask for.")
    oauth_extension: dict[str, str] = Field(
        {}, description="NAME=VALUE to send the broker with the token, such as logicalCluster=ID."
    )
    tls_ca: Path | None = Field(
        None, description="PEM certificates that vouch for the brokers. By default, the system's."
    )
    tls_cert: Path | None = Field(None, description="A PEM client certificate.")
    tls_key: Path | None = Field(None, description="Its key, if that is in another file.")
    # Any value may be a secret, as in ssl_password or proxy_url.
    kafka_option: dict[str, SecretStr] = Field(
        {}, description="NAME=VALUE for kafka-python's clients, such as compression_type=zstd."
    )

    @field_validator("kafka", mode="before")
    @classmethod
    def _hosts_and_ports(cls, given: object) -> str:
        parts = given if isinstance(given, list | tuple) else str(given).split(",")
        brokers = [str(part).strip() for part in parts]
        for broker in brokers:
            match = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", broker, re.ASCII)
            if not match or int(match[1] or 0) >= 2**16:
                raise ValueError("expected HOST:PORT, such as 127.0.0.1:9092, with no scheme")
        return ",".join(brokers)

    @field_validator("topic")
    @classmethod
    def _legal_topic(cls, topic: str) -> str:
        legal = re.fullmatch(rf"[\w.-]{{1,{LONGEST_TOPIC}}}", topic, re.ASCII)
        if not legal or topic in (".", ".."):
            raise ValueError(f"expected up to {LONGEST_TOPIC} letters, digits, '.', '_' and '-'")
        return topic

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> object:
        return given.upper() if isinstance(given, str) else given

    @field_validator("kafka_option", mode="before")
    @classmethod
    def _by_name(cls, given: object) -> dict[str, object]:
        return {
            re.sub(r"[.-]", "_", name.lower()): value
            if isinstance(value, SecretStr)
            else str(value)
            for name, value in _pairs(given).items()
        }

    @field_validator("oauth_extension", mode="before")
    @classmethod
    def _legal_extensions(cls, given: object) -> dict[str, str]:
        pairs = {name: str(value) for name, value in _pairs(given).items()}
        if not all(
            re.fullmatch(r"(?!auth=)[a-zA-Z]+=[ -~]+", f"{n}={v}") for n, v in pairs.items()
        ):
            raise ValueError("expected NAME=VALUE, with a name of letters and a value in ASCII")
        return pairs

    @field_validator("oauth_token_url")
    @classmethod
    def _token_url_is_plain(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url, re.ASCII):
            raise ValueError("expected https://HOST/PATH, with no user or password in it")
        return url

    @model_validator(mode="after")
    def _protection_is_used(self) -> Self:
        if self._logs_in and "SASL" not in self.protocol:
            raise ValueError(f"--security-protocol {self.protocol} does not log in; use SASL_SSL")
        url = self.oauth_token_url or ""
        for_brokers = self.tls_cert or (self.tls_ca and not url.startswith("https:"))
        if for_brokers and "SSL" not in self.protocol:
            raise ValueError(f"--security-protocol {self.protocol} would not use the TLS files")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        if self.mechanism == "AWS_MSK_IAM" and self.protocol != "SASL_SSL":
            raise ValueError("AWS_MSK_IAM needs --security-protocol SASL_SSL")
        if url.startswith("http:") and not is_loopback(url) and self.protocol != "SASL_PLAINTEXT":
            raise ValueError("--oauth-token-url would send the secret unencrypted; use https://")
        return self

    @model_validator(mode="after")
    def _login_is_complete(self) -> Self:
        if self.sasl_password and self.sasl_password_file:
            raise ValueError("give --sasl-password or --sasl-password-file, not both")
        if self.mechanism == "OAUTHBEARER" and not self.oauth_token_url:
            raise ValueError("OAUTHBEARER needs --oauth-token-url")
        oauth = self.oauth_token_url, self.oauth_scope, self.oauth_audience, self.oauth_extension
        if any(oauth) and self.mechanism != "OAUTHBEARER":
            raise ValueError(f"{self.mechanism} would not use the --oauth-* options")
        complete = self.sasl_username and (self.sasl_password or self.sasl_password_file)
        if "SASL" in self.protocol and self.mechanism not in _PASSWORDLESS and not complete:
            raise ValueError(
                f"{self.mechanism} needs --sasl-username, "
                "and GAFCAST_SASL_PASSWORD or --sasl-password-file"
            )
        return self

    @property
    def mechanism(self) -> Mechanism:
        return self.sasl_mechanism or ("OAUTHBEARER" if self.oauth_token_url else "SCRAM-SHA-512")

    @property
    def protocol(self) -> Protocol:
        if self.security_protocol:
            return self.security_protocol
        if self._logs_in or self.mechanism in _PASSWORDLESS:
            return "SASL_SSL"
        return "SSL" if self.tls_ca or self.tls_cert else "PLAINTEXT"

    @property
    def _logs_in(self) -> bool:
        password = self.sasl_password or self.sasl_password_file
        return bool(self.sasl_username or password or self.oauth_token_url)


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def _pairs(given: object) -> Mapping[str, object]:
    """From a config file's table, or from NAME=VALUE given once or more."""
    if isinstance(given, dict):
        return given
    entries = given if isinstance(given, list | tuple) else [given]
    if not all(re.match(r"[a-zA-Z0-9_.-]+=", str(entry)) for entry in entries):
        raise ValueError("expected NAME=VALUE")
    return dict(str(entry).split("=", 1) for entry in entries)
