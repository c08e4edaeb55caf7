"""Times that repeat with other values betray a clock change, or a missed station column."""

from collections import Counter
from zoneinfo import ZoneInfo

from gafcast import InputError
from gafcast.daemon.engine.samples import as_datetime
from gafcast.daemon.inputs.parse.cells import listed, quoted
from gafcast.daemon.inputs.parse.localize import offsets_around
from gafcast.daemon.inputs.traces.planning.columns import Columns
from gafcast.daemon.inputs.traces.reading.survey import Survey
from gafcast.daemon.inputs.traces.trace import Trace
from gafcast.daemon.settings.traces import TraceSettings
from gafcast.models.runtime.durations import HOUR

_MIXED, _FEW_CONFLICTS = 0.2, 10  # this share of conflicts, and this many, mean mixed-up stations
_MERGED = 0.4  # or this share of one series: two stations under one name give a half
_WORST_HOURS = 40  # searched for clock changes, of which a year has one

# One zone for each rule by which clocks go back, to recognise a repeated hour.
_CHANGING_ZONES = (
    "Europe/Madrid Europe/London Europe/Athens America/New_York Australia/Sydney Pacific/Auckland "
    "America/Santiago America/Mexico_City America/Sao_Paulo America/Asuncion America/Havana "
    "Africa/Cairo Africa/Casablanca Asia/Jerusalem Asia/Beirut Asia/Tehran Europe/Moscow"
)


def refuse_repeated_hour(seen: Survey) -> None:
    """For local times that were read as UTC, because no zone was named."""
    if not seen.example:
        return
    step = int(seen.steps[seen.example[0]])
    worst = [hour for hour, _ in seen.conflicts.most_common(_WORST_HOURS)]
    changes = [hour for hour in worst if _is_clock_change(hour, seen.conflicts, step)]
    if sum(seen.conflicts[hour] for hour in changes) * 2 > seen.conflicts.total():
        raise InputError(
            f"the hour from {as_datetime(changes[0]):%Y-%m-%d %H:%M} comes twice, as local "
            "time does when the clocks go back; name the zone with --timezone, such as "
            "--timezone Europe/Madrid, or pass --timezone UTC to keep the first of each"
        )


def _is_clock_change(hour: int, conflicts: Counter[int], step: int) -> bool:
    """Its conflicts fill the hour, spare its neighbours, and fall where some clocks went back."""
    count, beside = conflicts[hour], conflicts[hour - HOUR] + conflicts[hour + HOUR]
    if count * 4 < HOUR / step or count <= 4 * beside:
        return False
    offsets = (offsets_around(hour + HOUR // 2, ZoneInfo(name)) for name in _CHANGING_ZONES.split())
    return any(before > after for before, after in offsets)


def conflict_notes(
    seen: Survey, trace: Trace, tables: list[Columns], settings: TraceSettings
) -> list[str]:
    """A few conflicts get a note. So many that stations must be mixed up are refused."""
    if not seen.example:
        return []
    total, (series, time) = seen.conflicts.total(), seen.example
    found = (
        f"{total:,} samples repeat a time with another value, such as "
        f"{quoted(trace.keys[series][0])} at {as_datetime(time):%Y-%m-%d %H:%M:%S}"
    )
    # Judged on the worst series too, since two cells of one name are lost in a fleet's total.
    mixed = not settings.station_field and (
        total >= max(_MIXED * trace.size, _FEW_CONFLICTS)
        or seen.clashing[series] >= max(_MERGED * trace.counts[series], _FEW_CONFLICTS)
    )
    if mixed and any(columns.spare for columns in tables):
        spare = dict.fromkeys(
            name for columns in tables for name in columns.stations + columns.spare
        )
        raise InputError(
            f"{found}; name the stations with --station-field, which may be repeated, or the "
            f"KPIs with --kpi-field. Candidates: {listed(spare)}"
        )
    if mixed and not any(columns.stations for columns in tables) and not settings.wide:
        raise InputError(f"{found}, and no column tells them apart; export the station's name too")
    return [f"{found}; the first of each stands"]
