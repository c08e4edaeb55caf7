"""Generated and damaged messages, through a real daemon.

python -m benchmarks.message_fuzz [--messages N] [--seed N]

The daemon must read to the end, account for every record, and publish strict JSON with no NaN.
"""

import json
from collections import Counter
from typing import Any

from tests.damaged_messages import WINDOW, faults_in, records
from tests.kafka_rig import Daemon, Topic, from_command_line, workbench


def measure(kafka: str | None = None, messages: int = 100_000, seed: int = 0) -> dict[str, Any]:
    with workbench(kafka) as (address, folder), Topic(address) as topic:
        topic.send(records(messages, seed))
        with Daemon(topic, folder / "state", f"--window={WINDOW}", "--log-format=json") as daemon:
            metrics = daemon.drain(1800).get("/metrics")
            counted = sum(
                daemon.metric(f"gafcast_{name}_total") or 0 for name in ("samples", "rejected")
            )
            status, log = daemon.stop(), daemon.log.splitlines()
        published = {kind: topic.output(kind) for kind in ("forecasts", "events", "rejected")}
        topic.delete()
    faults = [f for kind, some in published.items() for m in some for f in faults_in(kind, m.value)]
    faults += [line for line in metrics.splitlines() if line.endswith((" NaN", "Inf"))]
    faults += [line for line in log if json.loads(line)["level"] == "error"]
    faults += [f"exit status {status}"] if status else []
    faults += [f"only {counted:,.0f} values were counted"] if counted < messages else []
    return {
        "messages": messages,
        "forecasts": len(published["forecasts"]),
        "events": len(published["events"]),
        "rejected": dict(Counter(json.loads(m.value)["reason"] for m in published["rejected"])),
        "log lines": len(log),
        "faults": faults,
    }


def main() -> None:
    figures = from_command_line(measure, __doc__)
    faults = figures.pop("faults")
    for name, figure in figures.items():
        print(f"{name}: {figure}")
    print(f"faults: {len(faults)}", *faults[:10], sep="\n")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
