"""Reads recorded traces, as operators export them, into samples in time order.

`reader` leads through the steps:

    sources     the files that the user named
    formats     each file's tables: delimited, records (JSON), workbook or frames
    layout      which columns hold the time, the station and the values
    collector   rows into samples, or into counts of what is left out
    sorter      samples into time order
    survey      each series' step, and the times that repeat
"""

from gafcast.daemon.inputs.parse.localize import parse_time
from gafcast.daemon.inputs.traces.formats import read_table
from gafcast.daemon.inputs.traces.history import History
from gafcast.daemon.inputs.traces.reader import read_trace
from gafcast.daemon.inputs.traces.table import Rows
from gafcast.daemon.inputs.traces.trace import Trace

__all__ = ["History", "Rows", "Trace", "parse_time", "read_table", "read_trace"]
