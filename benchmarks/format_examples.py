"""The collectors' own example files, read as traces and as messages, against a separate count.

python -m benchmarks.format_examples --data FOLDER

The folder's `wire/` holds the files that docs/figures/data.md lists. The separate reading is
by regular expressions, and shares nothing with gafcast's: every value must be the same.
"""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gafcast.daemon.inputs.formats import Decoder
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.settings.traces import TraceSettings
from tests.kafka_rig import from_command_line

NUMBER = r"-?[\d.]+"


def numbers_in(path: Path) -> list[float]:
    """NaN for a gap."""
    text, collector = path.read_text(), path.parent.name
    if path.suffix == ".xml":
        results = r"<r p=[^>]*>([^<]*)<|<measResults>([^<]*)<"
        return _measured(text.split("<measValue ")[1:], results, "<suspect>true")
    if collector == "3gpp":
        return _measured(text.split("measObjInstId")[1:], '"sValue": "(.*)"()', 'Flag": "true')
    if path.suffix == ".lp":
        fields = ",".join(line.split(" ")[1] for line in text.splitlines())
        return list(map(float, re.findall(f"=({NUMBER})", fields)))
    if collector in ("telegraf", "gnmic"):
        text, names = "".join(re.findall(r'"(?:fields|values)": \{[^}]*', text)), r"\w+"
    else:
        names = "asDouble|count|sum|value"
    return list(map(float, re.findall(f'"(?:{names})": "?({NUMBER})', text)))


def _measured(objects: list[str], results: str, suspect: str) -> list[float]:
    return [
        math.nan if suspect in text or not each.strip() else float(each)
        for text in objects
        for one, listed in re.findall(results, text)
        for each in listed.split() or one.split(",")
    ]


def measure(data: Path) -> int:
    wrong = 0
    for path in sorted((data / "wire").glob("*/*")):
        if path.suffix not in (".xml", ".json", ".lp"):
            continue
        record = SimpleNamespace(value=path.read_bytes(), key=None, timestamp=0, offset=0)
        decoded = Decoder(TraceSettings()).decode([record], 2**42)
        traced = np.concatenate(
            [each.value for each in read_trace(path, TraceSettings()).batches()]
        )
        expected = np.sort(numbers_in(path))
        agree = not decoded.rejects and all(
            np.array_equal(np.sort(values), expected, equal_nan=True)
            for values in (decoded.value, traced)
        )
        wrong += not agree
        counts = f"{len(expected):,} values, {np.isnan(expected).sum()} gaps"
        print(f"{path.parent.name}/{path.name}: {counts}: {'the same' if agree else 'DIFFERENT'}")
    return wrong


if __name__ == "__main__":
    raise SystemExit(bool(from_command_line(measure, __doc__)))
