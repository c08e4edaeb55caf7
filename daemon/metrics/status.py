"""The daemon's own health: what only the loop around the engine knows."""

import platform
import time
from contextlib import AbstractContextManager
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Info,
    ProcessCollector,
    Summary,
    disable_created_metrics,
    generate_latest,
)

STUCK_SECONDS = 300  # without a turn of the loop; Kafka gives a consumer up after as long

disable_created_metrics()  # type: ignore[no-untyped-call]  # they would double every counter


class Status:
    """Any thread may call any method."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._beaten: float | None = None
        self._readiness: tuple[bool, str] | None = None
        self._lags: dict[
            int | str, int
        ] = {}  # replaced, never changed: another thread may be reading
        self.partition_count: int | None = None  # of the input topic

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gafcast_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"gafcast_{name}", meaning, labels, registry=registry)

        self._rejected = counter("rejected_total", "Values and records not accepted.", "reason")
        self._lost = counter(
            "lost_records_total", "Records that Kafka deleted before they were read.", "partition"
        )
        self._discontinuities = counter(
            "discontinuities_total", "Times that state could not be continued exactly.", "partition"
        )
        self._moved = counter("moved_series_total", "Series that left a partition.", "cause")
        self._snapshot_failures = counter("snapshot_failures_total", "Snapshots not written.")
        self._reloads = counter("reloads_total", "Reloads, by their outcome.", "outcome")
        self._lag = gauge("consumer_lag_records", "Records waiting in the topic.", "partition")
        self._snapshot = gauge(
            "last_snapshot_timestamp_seconds", "When the newest snapshot was written.", "partition"
        )
        self._unmatched = gauge(
            "field_unmatched", "1 if no message has had a field that is named.", "option", "field"
        )
        self._paused = gauge("paused", "1 while blocked output holds consumption back.")
        self._reload_ok = gauge("last_reload_successful", "0 if the latest reload was refused.")
        self._stages = Summary(
            "gafcast_stage_seconds", "Time spent in each stage.", ["stage"], registry=registry
        )
        gauge("ready", "1 while /readyz succeeds.").set_function(lambda: self.readiness()[0])
        Info("gafcast_build", "The running release.", registry=registry).info(
            {"version": version("gafcast"), "python": platform.python_version()}
        )
        ProcessCollector(registry=registry)

        self._reload_ok.set(1)
        for outcome in ("done", "refused"):
            self._reloads.labels(outcome)

    def reject(self, reason: str, count: int = 1) -> None:
        """For what never reached the engine. The monitor counts the engine's own rejects."""
        self._rejected.labels(reason).inc(count)

    def ready(self, ready: bool, why: str = "") -> None:
        """`why` is shown by /readyz, so it must hold no secret."""
        self._readiness = ready, why

    def beat(self) -> None:
        self._beaten = time.monotonic()

    def lag(self, partition: int | str, records: int) -> None:
        self._lag.labels(partition).set(records)
        self._lags = self._lags | {partition: records}

    @property
    def lag_records(self) -> int:
        return sum(self._lags.values())

    def snapshot(self, partition: int, unix_time: float) -> None:
        self._snapshot.labels(partition).set(unix_time)

    def snapshot_failed(self) -> None:
        self._snapshot_failures.inc()

    def lost(self, partition: int, records: int) -> None:
        self._lost.labels(partition).inc(records)

    def discontinuity(self, partition: int) -> None:
        self._discontinuities.labels(partition).inc()

    def moved(self, cause: str, series: int) -> None:
        self._moved.labels(cause).inc(series)

    def unmatched(self, option: str, field: str, unmatched: bool) -> None:
        self._unmatched.labels(option, field).set(unmatched)

    def paused(self, paused: bool) -> None:
        self._paused.set(paused)

    def reloaded(self, ok: bool) -> None:
        self._reloads.labels("done" if ok else "refused").inc()
        self._reload_ok.set(ok)

    def timed(self, stage: str) -> AbstractContextManager[object]:
        return self._stages.labels(stage).time()

    def assigned(self, partition: int) -> None:
        """Its counters start at 0, so that `increase` sees their first rise."""
        self.lost(partition, 0)
        self._discontinuities.labels(partition)
        self._readiness = self._readiness or (True, "")

    def revoked(self, partition: int | str) -> None:
        """Its gauges are another daemon's to report now."""
        self._lag.remove(partition)
        self._lags = {number: lag for number, lag in self._lags.items() if number != partition}
        self._snapshot.remove(partition)

    @property
    def live(self) -> bool:
        """Whether a feed is being followed, as against a trace replayed."""
        return self._beaten is not None

    def health(self) -> tuple[bool, str]:
        waited = 0 if self._beaten is None else time.monotonic() - self._beaten
        if waited > STUCK_SECONDS:
            return False, f"the loop has not turned for {waited:.0f} s"
        return True, "ok"

    def readiness(self) -> tuple[bool, str]:
        healthy, problem = self.health()
        ready, why = (self._readiness or (False, "starting")) if healthy else (False, problem)
        return ready, why or ("ready" if ready else "not ready")

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
