"""The state folder: each partition's snapshots."""

from gafcast.daemon.state.snapshot import Header, Snapshot, Source
from gafcast.daemon.state.store import Store

__all__ = ["Header", "Snapshot", "Source", "Store"]
