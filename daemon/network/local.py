"""The network stage of a single engine, with no topic between them."""

import numpy as np

from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.network.digester import Digester
from gafcast.daemon.network.stage import NetworkOutput, NetworkStage


class LocalNetwork:
    """Its step is that of most of the series that the engine has when it is made."""

    def __init__(self, engine: Engine) -> None:
        view = engine.view
        steps = np.sort(view.steps[view.steps > 0])
        step = max(int(steps[(len(steps) - 1) // 2]), 1000)  # slots of less would overflow
        self._digester = Digester(engine, step, restate=False)
        self._stage = NetworkStage(step, view.inventory, None, engine.settings.warnings_per_week)
        self.finish = self._stage.finish

    def step(self, samples: Samples, output: Output) -> NetworkOutput:
        """The problems of the slots before the one that most series have now reached."""
        return self._stage.take(self._digester.digest(samples, output, output.events))
