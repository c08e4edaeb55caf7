"""From format 1: the engine's own stages."""

from gafcast.daemon.state.migrations.saved import SavedState


def migrate(saved: SavedState) -> None:
    saved.move("rota.series", "explain_schedule.series")
    saved.rename("explain_schedule.series", turn="offset")
