"""The settings of kafka-python's clients: gafcast's own, and those of `--kafka-option`."""

from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from gafcast import InputError
from gafcast.daemon.settings.broker import BrokerSettings
from gafcast.daemon.stream.broker.workarounds import network_client

BOOTSTRAP_MS = 5000  # for each listed broker to connect and log in, and once more to spare

# Where gafcast's defaults differ from kafka-python's. `--kafka-option` overrides these.
_TUNED = {
    "client_id": "gafcast",
    "metrics_enabled": False,
    "reconnect_backoff_max_ms": 2000,  # a broker that is back is found within seconds
    "metadata_max_age_ms": 15_000,  # and so are added partitions
    "session_timeout_ms": 10_000,  # how long a killed daemon keeps its partitions
    "heartbeat_interval_ms": 1000,
    "isolation_level": "read_committed",
    "fetch_max_bytes": 8 << 20,
    "batch_size": 900_000,  # for one partition, within the megabyte that a broker takes
    "max_request_size": 4 << 20,  # for all of them: the producer looks at each for every request
}


# Nothing is lost or skipped only as long as these hold.
_FIXED = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "allow_auto_create_topics": False,
    "kafka_client": network_client,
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
    "sasl_oauth_token_provider": "--oauth-token-url",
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


def client_config(settings: BrokerSettings, worker: int | None) -> dict[str, Any]:
    """For all clients together, without the login."""
    given: dict[str, Any] = {
        name: _option(name, value.get_secret_value())
        for name, value in settings.kafka_option.items()
    }
    if worker is not None and "group_instance_id" in given:
        given["group_instance_id"] += f"-{worker}"
    brokers = settings.kafka.split(",")
    derived = {
        "bootstrap_servers": brokers,
        "bootstrap_timeout_ms": BOOTSTRAP_MS * (len(brokers) + 1),
        "request_timeout_ms": _DEFAULTS["request_timeout_ms"],
        "security_protocol": settings.protocol,
    }
    return derived | _TUNED | given | _FIXED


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
