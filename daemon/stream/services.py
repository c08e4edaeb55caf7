"""What the partitions of one daemon share."""

from collections.abc import Callable
from dataclasses import dataclass

from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.metrics import Monitor
from gafcast.daemon.outputs.destinations import Sender
from gafcast.daemon.settings.run import StreamSettings
from gafcast.daemon.state import Store
from gafcast.daemon.stream.rejects import RejectTopic
from gafcast.daemon.stream.room import Room
from gafcast.daemon.stream.topic_watcher import TopicWatcher
from gafcast.daemon.stream.warm_start import WarmStart


@dataclass(frozen=True, slots=True)
class Services:
    settings: StreamSettings
    new_engine: Callable[[], Engine]  # with the model and the files that are in force
    decoder: Decoder
    outputs: Observer  # sees what is due to be published
    sender: Sender
    rejects: RejectTopic
    store: Store
    monitor: Monitor  # sees what is read again too
    topic_watcher: TopicWatcher
    room: Room
    warm_start: WarmStart | None = None
