"""A series' state follows its samples from partition to partition, through the topic `T.moves`.

A partition that meets a new series, or one that is back after a gap, asks the others and waits.
If another has the series, it releases it with its window and open incidents, and the first adopts
it. A partition also asks before it reports a silence, since the series may have gone on elsewhere.

A release or an adoption is written to the topic with the input offset at which it happens, and is
carried out only as it is read back. So reading the input again after a crash repeats it exactly.
"""

from gafcast.daemon.stream.moves.log import MoveLog
from gafcast.daemon.stream.moves.mover import Mover

__all__ = ["MoveLog", "Mover"]
