"""Writes options as a config file for `run`, without their secrets."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import SecretStr

from gafcast.daemon.cli.options import options_of

_LOGIN = re.compile(r"://.*@")  # in a URL
_SECRET_NAME = re.compile(r"password|secret|token(?!_url|_endpoint)|jaas", re.IGNORECASE)


def config_file(options: Mapping[str, Any]) -> str:
    """`options` are as they were typed. One with a secret becomes a comment that says so."""
    known, lines = options_of("run"), ["# gafcast.toml, for: gafcast run --config gafcast.toml"]
    for name, value in options.items():
        if name not in known:
            continue
        text = _toml(value)
        is_secret = known[name].annotation == SecretStr | None and name != "schema_registry"
        if name == "kafka_option":
            is_secret = bool(_SECRET_NAME.search(text))
        if is_secret or _LOGIN.search(text):
            lines.append(f"# {name} holds a secret. Set GAFCAST_{name.upper()}, or add it here.")
        else:
            lines.append(f"{name} = {text}")
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value if isinstance(value, int | float) else str(value), ensure_ascii=False)
