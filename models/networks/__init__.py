"""The networks. Each is a plain torch module, imported only when it is built."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gafcast import InputError

if TYPE_CHECKING:
    from gafcast.models.networks.network import Network

# A network's name, which is also its module's, and its class there.
NETWORKS = {
    "dlinear": "DLinear",
    "patchtst": "PatchTST",
    "lstm": "Lstm",
    "transformer": "Transformer",
    "deepar": "DeepAR",
}


def require_torch() -> None:
    if find_spec("torch") is None:
        raise InputError(
            "Trained networks need torch, which is the extra gafcast[torch]. "
            'In a clone, run: pip install ".[torch]"'
        )


def network_class(name: str) -> "type[Network]":
    if name not in NETWORKS:
        raise InputError(f"{name!r} is not a network. Choose from {', '.join(NETWORKS)}.")
    require_torch()
    found: type[Network] = getattr(import_module(f"{__name__}.{name}"), NETWORKS[name])
    return found
