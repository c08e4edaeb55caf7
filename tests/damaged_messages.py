"""Generated messages, many of them damaged, and what must never come of them."""

import json
import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

START, STEP = 1_700_000_100_000, 180_000  # ms
STATIONS = 30
WINDOW = 32  # short, so that damaged series still get explained
DAMAGED = 0.4  # of the messages

ODD: list[Any] = [
    *(None, True, False, "", " ", "NIL", "n/a", "1,5", "1.234,5", "12%", "nan", "-inf", "0x10"),
    *(0, -0.0, -1, 5e-324, 1e-30, 9e29, -9e29, 1e31, 1e308, 10**400, -(2**63), 2**64),
    *(math.nan, math.inf, -math.inf, [], {}, [[1]], {"value": 1}, "x" * 300, "x" * 70_000),
    *("\ud800", "\x00", "\x1b[2J", 'a"b\\c\nd', "*", "=1+1", "../../etc", "駅", "\u202e", "%s%d"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1900-01-01", "1969-12-31T23:59Z"),
    *("2023-02-30T00:00Z", "2023-11-14T24:00", "20231114221500", "\u0667" * 10, "2023-W46-2"),
]


def records(count: int, seed: int) -> Iterator[tuple[bytes | None, bytes | None]]:
    chance = random.Random(seed)
    for number in range(count):
        station, time = f"S{number % STATIONS}", START + number // STATIONS * STEP
        spelled = datetime.fromtimestamp(time / 1000, UTC).isoformat()
        message = {
            "station": station,
            "time": chance.choice([time, time // 1000, time / 1000, str(time), spelled]),
            "value": chance.lognormvariate(7, 0.2),
        }
        if chance.random() < DAMAGED:
            yield _damaged(station.encode(), message, chance)
        else:
            yield station.encode(), json.dumps(message).encode()


def _damaged(
    key: bytes, message: dict[str, Any], chance: random.Random
) -> tuple[bytes | None, bytes | None]:
    field = chance.choice(["station", "time", "value", "value", "kpi"])
    text = bytearray(json.dumps(message).encode())
    at = chance.randrange(len(text))
    match chance.randrange(12):
        case 0 | 1 | 2 | 3:
            return key, json.dumps(message | {field: chance.choice(ODD)}).encode()
        case 4:
            return key, json.dumps({k: v for k, v in message.items() if k != field}).encode()
        case 5:
            items = [chance.choice([message, message | {field: odd}, odd]) for odd in ODD[:40]]
            return key, json.dumps(chance.sample(items, chance.randrange(8))).encode()
        case 6:
            text[at] = chance.randrange(256)
        case 7:
            del text[at : at + chance.choice([1, 3, 1000])]
        case 8:
            text[at:at] = chance.choice([b"[", b'{"a":', b'"', b"\\", b"9"]) * chance.choice(
                [1, 40, 5000]
            )
        case 9:
            del message["station"]
            odd_key = chance.choice([None, b"", b"\xff\xfe", b"k" * 5000, chance.randbytes(4)])
            return odd_key, json.dumps(message).encode()
        case 10:
            return key, chance.choice(
                [None, b"", chance.randbytes(60), text.decode().encode("utf-16")]
            )
        case _:
            shift = chance.choice([-1, 1]) * 10 ** chance.uniform(3, 12)
            return key, json.dumps(message | {"time": START + shift}).encode()
    return key, bytes(text)


def faults_in(kind: str, value: bytes) -> list[str]:
    """What is wrong with one published message."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        record = json.loads(value.decode(), parse_constant=refuse)
    except ValueError as error:
        return [f"{kind}: not strict JSON ({error})"]
    if kind == "forecasts":
        numbers = [record[name] for name in ("observed", "lower", "forecast", "upper")]
        if None in numbers + (record["top_attributions"] or []):  # as NaN is written
            return [f"forecasts: not a number in {record}"]
        if not numbers[1] <= numbers[2] <= numbers[3]:
            return [f"forecasts: outside its own interval in {record}"]
    if kind == "events" and {"nan", "inf", "nan%", "inf%"} & set(record["summary"].lower().split()):
        return [] if "nan" in (record["station"], record["kpi"]) else [f"events: {record}"]
    return []


def damaged(message: bytes, chance: random.Random) -> bytes:
    """A message of any format, with a part of its JSON or a few of its bytes changed."""
    if message[:1] in b"{[" and chance.random() < 0.6:
        return json.dumps(_with_odd_part(json.loads(message), chance)).encode()
    text = bytearray(message)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, size = chance.randrange(len(text) + 1), chance.choice([1, 1, 3, 30])
        odd = json.dumps(chance.choice(ODD)).encode()[:400]
        new = chance.choice([chance.randbytes(size), b"", odd, text[at : at + size] * 3])
        text[at : at + size] = new
    return bytes(text)


def _with_odd_part(node: Any, chance: random.Random) -> Any:
    if not isinstance(node, dict | list) or not node or chance.random() < 0.1:
        return chance.choice(ODD)
    place = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if chance.random() > 0.15:
        node[place] = _with_odd_part(node[place], chance)
    elif isinstance(node, dict):
        node[str(chance.choice(ODD))] = node.pop(place)
    return node
