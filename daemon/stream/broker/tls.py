"""TLS for the brokers. It is set up at once, so that a wrong file is not taken for a dead host."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gafcast import InputError
from gafcast.daemon.settings.broker import BrokerSettings


def broker_context(settings: BrokerSettings, config: Mapping[str, Any]) -> ssl.SSLContext:
    context = verifying_context(settings, system=settings.tls_ca is None)
    context.check_hostname = config.get("ssl_check_hostname", True)
    if settings.tls_cert:
        with _blaming("--tls-cert and --tls-key"):
            password = config.get("ssl_password", "")  # with None, OpenSSL prompts for it
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
    if "ssl_crlfile" in config:
        with _blaming("--kafka-option ssl_crlfile"):
            context.load_verify_locations(config["ssl_crlfile"])
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if "ssl_ciphers" in config:
        with _blaming("--kafka-option ssl_ciphers"):
            context.set_ciphers(config["ssl_ciphers"])
    return context


def verifying_context(settings: BrokerSettings, system: bool) -> ssl.SSLContext:
    """Checks the chain and the host name, against `--tls-ca` and perhaps the system's authorities.

    It trusts what Kafka's Java client does, on every Python: an intermediate authority, and one
    with no key usage, such as Strimzi's. The defaults refuse the first before 3.13, and the second
    since.
    """
    with _blaming(f"--tls-ca {settings.tls_ca}"):
        context = ssl.create_default_context(cafile=settings.tls_ca)
    if system and settings.tls_ca:
        context.load_default_certs()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


@contextmanager
def _blaming(option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {option}: {error.strerror or error}") from None
