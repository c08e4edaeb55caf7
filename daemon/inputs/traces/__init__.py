"""Reads recorded traces, as operators export them, into samples in time order.

tables/     files and data frames into rows of named cells
planning/   works out a `Plan` for each table: its columns' roles, its dates and its numbers
reading/    follows the plans, into samples or into counts of what is left out
"""

from gafcast.daemon.inputs.parse.localize import parse_time
from gafcast.daemon.inputs.traces.history import History
from gafcast.daemon.inputs.traces.planning.planner import plan_trace
from gafcast.daemon.inputs.traces.reading.reader import read_trace
from gafcast.daemon.inputs.traces.trace import Trace

__all__ = ["History", "Trace", "parse_time", "plan_trace", "read_trace"]
