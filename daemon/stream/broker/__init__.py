"""All that gafcast knows of kafka-python. Nothing outside this package imports it."""

from gafcast.daemon.stream.broker.access import Access, BrokerError
from gafcast.daemon.stream.broker.cluster import Cluster, TopicView
from gafcast.daemon.stream.broker.reader import Commit, OutOfRangeError, Reader, Record, peek
from gafcast.daemon.stream.broker.tail import Tail
from gafcast.daemon.stream.broker.writer import Writer

__all__ = [
    "Access",
    "BrokerError",
    "Cluster",
    "Commit",
    "OutOfRangeError",
    "Reader",
    "Record",
    "Tail",
    "TopicView",
    "Writer",
    "peek",
]
