"""How to reach Kafka. These mean the same in `run`, `feed` and `check`."""

import re
from pathlib import Path
from typing import Literal, Self, TypeAlias

from pydantic import Field, SecretStr, field_validator, model_validator

from gafcast.daemon.settings.base import Settings

Protocol: TypeAlias = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism: TypeAlias = Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "GSSAPI"]

LONGEST_TOPIC = 249 - len(".forecasts")  # Kafka's limit, which the output topics must meet too


class BrokerSettings(Settings):
    kafka: str = Field(description="HOST:PORT of a broker. Separate several with commas.")
    topic: str = Field(description="The topic of samples.")
    security_protocol: Protocol | None = Field(
        None,
        description="By default SASL_SSL with a user name, SSL with a TLS file, else PLAINTEXT.",
    )
    sasl_mechanism: Mechanism = Field("SCRAM-SHA-512", description="How to log in.")
    sasl_username: str | None = Field(None, description="The user name to log in with.")
    sasl_password: SecretStr | None = Field(
        None, description="Its password. Other users can see a flag, so set GAFCAST_SASL_PASSWORD."
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds the password.")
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
        if not isinstance(given, dict):
            entries = given if isinstance(given, list | tuple) else [given]
            if not all(re.match(r"[a-zA-Z0-9_.-]+=", str(entry)) for entry in entries):
                raise ValueError("expected NAME=VALUE")
            given = dict(str(entry).split("=", 1) for entry in entries)
        return {
            re.sub(r"[.-]", "_", name.lower()): value
            if isinstance(value, SecretStr)
            else str(value)
            for name, value in given.items()
        }

    @model_validator(mode="after")
    def _protection_is_used(self) -> Self:
        has_password = bool(self.sasl_password or self.sasl_password_file)
        if self.sasl_password and self.sasl_password_file:
            raise ValueError("give --sasl-password or --sasl-password-file, not both")
        if (self.sasl_username or has_password) and "SASL" not in self.protocol:
            raise ValueError(f"--security-protocol {self.protocol} does not log in; use SASL_SSL")
        if (self.tls_ca or self.tls_cert) and "SSL" not in self.protocol:
            raise ValueError(f"--security-protocol {self.protocol} would not use the TLS files")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        needs_login = "SASL" in self.protocol and self.sasl_mechanism != "GSSAPI"
        if needs_login and not (self.sasl_username and has_password):
            raise ValueError(
                f"{self.protocol} needs --sasl-username, "
                "and GAFCAST_SASL_PASSWORD or --sasl-password-file"
            )
        return self

    @property
    def protocol(self) -> Protocol:
        if self.security_protocol:
            return self.security_protocol
        login = self.sasl_username or self.sasl_password or self.sasl_password_file
        if login or self.sasl_mechanism == "GSSAPI":
            return "SASL_SSL"
        return "SSL" if self.tls_ca or self.tls_cert else "PLAINTEXT"
