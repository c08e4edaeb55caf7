"""Makes one engine's digests."""

from collections.abc import Iterable

import numpy as np

from gafcast.analyzer.kinds.recognition import COUNTER, FAILURE, VOLUME
from gafcast.analyzer.problems import tuning
from gafcast.analyzer.problems.cases import FLEET
from gafcast.analyzer.problems.digest import (
    LAST_SLOT,
    RATIO_UNITS,
    ROW,
    UNKNOWN,
    WEIGHT_UNITS,
    Digest,
    IncidentEvent,
)
from gafcast.analyzer.problems.kpis import counts_faults
from gafcast.daemon.engine.engine import Engine, Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.samples import Samples, SampleStatus, as_time
from gafcast.models.runtime.arrays import Bools, Ints, Records
from gafcast.models.runtime.compiled import compiled

# These give no forecast, yet show that their series has not stopped.
_ALIVE = np.isin(
    np.arange(256), [SampleStatus.MISSING, SampleStatus.WRONG_STEP, SampleStatus.OUT_OF_RANGE]
)


class Digester:
    """It needs no snapshot: a new one names its series again."""

    def __init__(self, engine: Engine, step: int, restate: bool = True) -> None:
        """Unless it is to `restate` them, a series is named once."""
        self._engine, self._view, self._step = engine, engine.view, step
        self._settled = 0  # 0 when a step has made it stale
        self._period = tuning.RESTATE_SLOTS if restate else 0
        self._name_at = np.zeros(0, np.uint32)  # the slot in which each series is named next
        self._exempt, self._any_exempt = np.zeros(0, np.bool_), False

    def digest(self, samples: Samples, output: Output, events: Iterable[Event]) -> Digest:
        view, rows = self._view, self._rows(samples, output)
        if len(self._name_at) < view.capacity:
            more = 0, view.capacity - len(self._name_at)
            self._name_at, self._exempt = np.pad(self._name_at, more), np.pad(self._exempt, more)
        due = np.empty(len(rows), np.int32)
        numbers = due[: _unnamed(rows, self._name_at, self._period, due)].tolist()
        keys = list(map(view.key, numbers))
        exempt = {kpi: self._is_exempt(kpi) for kpi in {kpi for _, kpi in keys}}
        self._exempt[numbers] = [exempt[kpi] for _, kpi in keys]
        if self._any_exempt:
            rows["ratio"][self._exempt[rows["series"]]] = UNKNOWN
        digest = self.report()
        digest.events = self._brief(events, output.forecasts.records)
        digest.numbers, digest.rows = numbers, rows.tobytes()
        digest.stations, digest.kpis = [key[0] for key in keys], [key[1] for key in keys]
        digest.drift, digest.model, self._settled = output.drift, view.model.digest, 0
        return digest

    def report(self, events: Iterable[Event] = ()) -> Digest:
        """With no samples. Once most series are in a slot, the earlier ones are complete."""
        view = self._view
        return Digest(
            clock=view.clock,
            complete=max(view.clock // self._step * self._step - 1, 0),
            series=len(view),
            events=self._brief(events),
        )

    def settled(self, paused: bool) -> int:
        """What is complete if no more is on its way. After a pause, stragglers are given up."""
        view = self._view
        if not self._settled:
            newest = view.deliveries["newest"][view.deliveries["repeated"] & ~view.silent]
            self._settled = int(newest.min()) if len(newest) else view.clock
        reached = view.clock if paused else self._settled
        return (reached // self._step + 1) * self._step - 1 if reached else 0

    def restate(self, digest: Digest) -> None:
        """Add what a stage that has just begun must know of this engine's past."""
        digest.legacy = self._engine.hand_over_fleet()
        digest.active = self._brief(self._view.incidents())

    def forget(self, series: Ints) -> None:
        """These numbers will stand for other series."""
        self._name_at[series[series < len(self._name_at)]] = 0

    def _is_exempt(self, kpi: str) -> bool:
        """Whether less of it is no loss, so that it is not pooled."""
        settings = self._engine.settings
        declared = settings.kind_of(kpi)
        exempt = declared == "failure" or (declared is None and counts_faults(kpi))
        if bad := settings.bad_direction(kpi):
            exempt = bad == "high"
        self._any_exempt |= exempt
        return exempt

    def _brief(
        self, events: Iterable[Event], records: Records | None = None
    ) -> list[IncidentEvent]:
        """With the kind that each one's KPI had at the time, which this step may have changed."""
        numbers, latest, brief = self._view.numbers, self._view.latest["kind"], []
        changed = None
        for event in events:
            series = numbers.get((event.station, event.kpi))
            kind = VOLUME if series is None else latest[series]
            if records is not None and series is not None:
                changed = _earlier_kinds(records, latest) if changed is None else changed
                kind = changed.get((series, as_time(event.time)), kind) if changed else kind
            brief.append(without_words(event, bool(kind <= COUNTER)))
        return brief

    def _rows(self, samples: Samples, output: Output) -> Records:
        view, records = self._view, output.forecasts.records
        missing = np.flatnonzero(_ALIVE[output.statuses])
        rows = np.zeros(len(records) + len(missing), ROW)
        _fill(records, view.muted(records), self._step, rows)
        if len(missing):
            rest = rows[len(records) :]
            rest["series"], rest["ratio"] = samples.series[missing], UNKNOWN
            rest["slot"] = (samples.time[missing] // self._step).clip(1, LAST_SLOT)
        if self._period:  # only a partition of several can stop while the network goes on
            rows["patience"] = (-(-view.patience(rows["series"]) // self._step)).clip(0, 255)
            rows["patience"][len(records) :] *= output.statuses[missing] != SampleStatus.WRONG_STEP
        return rows


def _earlier_kinds(records: Records, latest: Ints) -> dict[tuple[int, int], int]:
    """By series and time, where they differ from the latest. Few series ever change their kind."""
    places = np.empty(len(records), np.int64)
    places = places[: _differing(records, latest, places)]
    series, time, step, kind = (
        records[name][places] for name in ("series", "time", "step", "kind")
    )
    keys = zip(series.tolist(), (time - step).tolist(), strict=True)
    return dict(zip(keys, kind.tolist(), strict=True))


def without_words(event: Event, volume: bool = True) -> IncidentEvent:
    return IncidentEvent(
        event.id,
        FLEET if event.details.get("scope") == "fleet" else event.station,
        event.kpi,
        event.kind,
        event.state,
        event.reason,
        event.severity,
        as_time(event.time),
        as_time(event.since),
        event.expected,
        event.observed,
        volume,
    )


@compiled
def _fill(records: Records, muted: Bools, step: int, rows: Records) -> None:
    time, slot = -1, 0
    for at in range(len(records)):
        record, row = records[at], rows[at]
        if record.time - record.step != time:  # a division costs more than all the rest
            time = record.time - record.step
            slot = min(max(time // step, 1), LAST_SLOT)
        row.series, row.slot, row.ratio = record.series, slot, UNKNOWN
        usual = record.usual
        known = usual > 0 and record.observed >= 0 and np.isfinite(record.residual)
        # A small count of calls is taken for one of failures, as their samples look the same.
        if known and (record.kind <= COUNTER or record.kind == FAILURE) and not muted[at]:
            noise = max(record.noise, tuning.POOL_LEAST_NOISE)
            row.usual, row.weight = usual, max(WEIGHT_UNITS / (noise * noise), 1.0)
            row.ratio = min(RATIO_UNITS * record.observed / usual + 0.5, UNKNOWN - 1.0)


@compiled
def _differing(records: Records, latest: Ints, places: Ints) -> int:
    count = 0
    for at in range(len(records)):
        if (records[at].kind <= COUNTER) != (latest[records[at].series] <= COUNTER):
            places[count], count = at, count + 1
    return count


@compiled
def _unnamed(rows: Records, name_at: Ints, period: int, due: Ints) -> int:
    """Series take turns to be named again, so that no step has all of them."""
    count = 0
    for row in rows:
        at = name_at[row.series]
        if row.slot >= at or (period and at - row.slot > period):
            later = row.slot + period - (row.slot + row.series) % period if period else 2**32 - 1
            name_at[row.series], due[count] = min(later, 2**32 - 1), row.series
            count += 1
    return count
