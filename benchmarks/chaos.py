"""Kills daemons and rebalances their group under load, and compares what came out.

python -m benchmarks.chaos [--kills N] [--rebalances N] [--stations N] [--seed N]

Without their repeats, the forecasts, events and rejects must equal an undisturbed run's, byte for
byte. A repeat that differed from its original would show as an extra record.
"""

from tests.chaos import measure
from tests.kafka_rig import from_command_line


def main() -> None:
    figures = from_command_line(measure, __doc__)
    for kind, counts in figures.items():
        print(f"{kind:10}", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    raise SystemExit(any(counts["missing"] or counts["extra"] for counts in figures.values()))


if __name__ == "__main__":
    main()
