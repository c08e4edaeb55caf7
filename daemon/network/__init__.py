"""Between the engines and the problems: digests, and the stage that reads them."""

from gafcast.daemon.network.digester import Digester
from gafcast.daemon.network.local import LocalNetwork
from gafcast.daemon.network.stage import NetworkOutput, NetworkStage

__all__ = ["Digester", "LocalNetwork", "NetworkOutput", "NetworkStage"]
