"""Reads recorded traces, as operators export them, into samples in time order.

sources -> tables (one reader a format) -> layout -> samples -> sorter -> Trace
"""

from gafcast.daemon.traces.clock import parse_time
from gafcast.daemon.traces.formats import read_table
from gafcast.daemon.traces.history import History
from gafcast.daemon.traces.reader import read_trace
from gafcast.daemon.traces.table import Rows, simplified
from gafcast.daemon.traces.trace import Trace

__all__ = ["History", "Rows", "Trace", "parse_time", "read_table", "read_trace", "simplified"]
