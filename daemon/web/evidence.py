"""What an incident was opened on, in a form that is small enough to keep."""

from dataclasses import fields
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from gafcast.analyzer.explain.explanation import Explanation
from gafcast.daemon.engine.engine import Output
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.engine.view import EngineView
from gafcast.daemon.web.incidents import merged

EVENT_BYTES = 1000  # in memory, roughly

_ARRAYS = {"window": "<f8", "attributions": "<f4", "correlation": "<f4"}


class IncidentRecord(msgspec.Struct, frozen=True):
    """What is kept of one incident."""

    events: Annotated[list[Event], msgspec.Meta(min_length=1)]
    evidence: bytes | None  # see `pack`
    version: int = 1

    @property
    def id(self) -> str:
        return self.events[0].id

    def size(self) -> int:
        return len(self.evidence or b"") + EVENT_BYTES * len(self.events)

    def followed_by(self, later: Self) -> Self:
        return type(self)(merged(self.events, later.events), self.evidence or later.evidence)


def explanation_fields(explanation: Explanation) -> dict[str, Any]:
    """As the API gives it, but with arrays. The baseline is flat, so it is one number."""
    facts = {field.name: getattr(explanation, field.name) for field in fields(explanation)}
    return facts | {"baseline": float(explanation.baseline[0])}


def opening(view: EngineView, output: Output, event: Event) -> dict[str, Any] | None:
    """The evidence, if this event opens an incident. Of a silence there is only the last window."""
    if event.state != "open":
        return None
    if explanation := output.evidence.get(event.id):
        return explanation_fields(explanation)
    series = view.numbers.get((event.station, event.kpi))
    if series is None:
        return None
    newest, step, filled = (int(one[series]) for one in (view.newest, view.steps, view.filled))
    if filled == 0 or newest > event.time.timestamp() * 1000:
        return None
    return {
        "time": newest + step,
        "step": step,
        "window": view.windows(np.array([series]))[0, -filled:],
    }


def pack(facts: dict[str, Any]) -> bytes:
    arrays = {
        name: facts[name].astype(kind).tobytes()
        for name, kind in _ARRAYS.items()
        if facts.get(name) is not None
    }
    return msgspec.msgpack.encode(facts | arrays)


def unpack(packed: bytes) -> dict[str, Any]:
    facts: dict[str, Any] = msgspec.msgpack.decode(packed)
    for name, kind in _ARRAYS.items():
        if facts.get(name) is not None:
            facts[name] = np.frombuffer(facts[name], kind)
    return facts
