"""Do the Barcelona traces give the same results through `feed` and `run` as through `replay`?

python -m benchmarks.live_replay --data DIR
"""

import json
from pathlib import Path
from typing import Any

from gafcast.daemon import replay
from gafcast.daemon.outputs.wire import as_messages
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench

KPIS = ("down", "up", "rnti_count")
OUTAGE = "LesCorts", "down", "2019-01-17T11"


def measure(data: Path, kafka: str | None = None) -> dict[str, Any]:
    """Forecasts are compared byte for byte. Silence is left out: it depends on the partition."""
    files = [data / "barcelona" / f"{station}.csv" for station in ("LesCorts", "PobleSec")]
    with workbench(kafka) as (address, folder), Topic(address) as topic:
        topic.feed(*files, *(f"--value-field={kpi}" for kpi in KPIS))
        with Daemon(topic, folder / "state", "--step=2m") as daemon:
            daemon.drain(900)
        forecasts, events = [m.value for m in topic.output("forecasts")], topic.read("events")
        topic.delete()

    replayed = replay(files, value_field=KPIS)
    expected = as_messages(replayed.forecasts.drop("actual"))[1]
    told = map(json.loads, as_messages(replayed.events)[1])

    def essence(some: Any) -> set[tuple[str, ...]]:
        names = "id", "kind", "state", "reason", "severity", "time", "summary"
        return {tuple(map(e.get, names)) for e in some if e["kind"] != "silent"}

    ours, theirs = essence(events), essence(told)
    outage = [e for e in events if (e["station"], e["kpi"], e["since"][:13]) == OUTAGE]
    return {
        "forecasts, live": len(forecasts),
        "forecasts, replayed": len(expected),
        "forecasts that differ": len(set(forecasts) ^ set(expected)),
        "events, live": len(ours),
        "events that differ": len(ours ^ theirs),
        "the outage at LesCorts": [
            " ".join((e["time"], e["kind"], e["state"])) for e in outage if e["kind"] != "shift"
        ],
    }


def main() -> None:
    figures = from_command_line(measure, __doc__)
    for name, figure in figures.items():
        print(f"{name}: {figure}")
    raise SystemExit(figures["forecasts that differ"] + figures["events that differ"] > 0)


if __name__ == "__main__":
    main()
