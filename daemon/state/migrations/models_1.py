"""From format 1: the models' stages."""

from gafcast.daemon.state.migrations.saved import SavedState
from gafcast.models.registry import ONLINE


def migrate(saved: SavedState) -> None:
    saved.facts["engine"]["model"] = saved.facts["engine"]["model"] or ONLINE
    saved.move("online.outlooks", "online.terms")
