"""Logs in to Amazon MSK with IAM, with the credentials that any AWS program would find.

kafka-python's own mechanism looks them up anew for each connection, raises AttributeError when
there are none, and knows neither the broker's region nor AWS_REGION, which EKS and ECS set.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from kafka import errors
from kafka.net.sasl import register_sasl_mechanism
from kafka.net.sasl.msk import AwsMskIamClient, SaslMechanismAwsMskIam

from gafcast import InputError

_REGION_IN_HOST = r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$"


class Signer:
    """All of a process's clients share one. `on_secret` hears each secret before it is used."""

    def __init__(self, on_secret: Callable[[str], None]) -> None:
        try:
            from botocore.session import Session
        except ImportError:
            raise InputError("AWS_MSK_IAM needs botocore: pip install 'gafcast[msk]'") from None
        self._session, self._on_secret = Session(), on_secret
        register_sasl_mechanism("AWS_MSK_IAM", _Mechanism, overwrite=True)

    def sign(self, host: str) -> bytes:
        """A failure is not a refused login, which would end the daemon."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            region = self._region(host)
            if (renewing := self._session.get_credentials()) is None:
                raise NoCredentialsError
            key, secret, token = renewing.get_frozen_credentials()[:3]
        except (BotoCoreError, ClientError, RuntimeError) as error:
            raise errors.KafkaConnectionError(f"AWS_MSK_IAM: {error}") from None
        for hidden in filter(None, (secret, token)):
            self._on_secret(hidden)
        return bytes(AwsMskIamClient(host, key, secret, region, token).first_message())

    def _region(self, host: str) -> str:
        if found := re.search(_REGION_IN_HOST, host):
            return found[1]
        if region := os.environ.get("AWS_REGION") or self._session.get_config_variable("region"):
            return str(region)
        raise errors.KafkaConnectionError(f"AWS_MSK_IAM: set AWS_REGION, since {host} names none")


class _Mechanism(SaslMechanismAwsMskIam):  # type: ignore[misc]
    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._signer: Signer = config["sasl_oauth_token_provider"]  # the one slot for an object

    def auth_bytes(self) -> bytes:
        return self._signer.sign(self.host)
