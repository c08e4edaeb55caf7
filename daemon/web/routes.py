"""The page's URLs. Lists are merged across workers; a station or an incident is sought among them.

Every endpoint is a plain function, which starlette runs on a thread of its pool.
"""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
import polars as pl
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from gafcast.analyzer.notices import Kind, Severity
from gafcast.daemon.engine.incidents import Event
from gafcast.daemon.web import fleet
from gafcast.daemon.web.document import STATIC, live_page, plotly_bundle, to_json
from gafcast.daemon.web.ledger import gravity
from gafcast.daemon.web.peers import PATIENCE_SECONDS, WORKER_HEADER, Peers, Replies
from gafcast.daemon.web.views import Answer, Views

MOST_ROWS = 1000  # in one answer; past that, search
FIELD_SECONDS = 30.0  # for a peer's field: its first one imports and compiles pyts

# The hash is of the empty <style> that plotly creates, and then fills through the CSSOM.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Query(msgspec.Struct):
    local: bool = False  # do not ask the other workers


class ListQuery(Query):
    q: Annotated[str, msgspec.Meta(max_length=200)] = ""
    limit: Annotated[int, msgspec.Meta(ge=1, le=MOST_ROWS)] = 50


class FleetQuery(ListQuery):
    sort: str = "worst"

    def __post_init__(self) -> None:
        if self.sort not in fleet.ORDERS:
            raise ValueError(f"sort is one of {', '.join(fleet.ORDERS)}")


class EventsQuery(ListQuery):
    state: Literal["open", "closed"] | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    station: str | None = None


class SeriesQuery(Query, kw_only=True):
    station: str
    kpi: str | None = None


class EventQuery(Query, kw_only=True):
    id: str


Q = TypeVar("Q", bound=Query)
_Ask = Callable[[float], Replies]


def routes(views: Views, peers: Peers) -> list[Route]:
    shell = live_page()
    assets = {path.name: path for path in (*STATIC.iterdir(), plotly_bundle())}
    headers = _HEADERS | {WORKER_HEADER: peers.token}

    def reply(content: Answer, status: int = 200) -> Response:
        return Response(to_json(content), status, headers, "application/json")

    def asset(request: Request) -> Response:
        path = assets.get(request.path_params["name"])
        if path is None:
            return reply({"error": "There is no such file."}, 404)
        response = FileResponse(path, 200, headers, _TYPES[path.suffix], stat_result=path.stat())
        if request.headers.get("If-None-Match") == response.headers["ETag"]:
            return Response(None, 304, headers)
        return response

    def endpoint(path: str, kind: type[Q], answer: Callable[[Q, _Ask], Answer]) -> Route:
        def respond(request: Request) -> Response:
            given = {name: value for name, value in request.query_params.items() if value}
            try:
                query = msgspec.convert(given | request.path_params, kind, strict=False)
            except msgspec.ValidationError as error:
                return reply({"error": str(error)}, 400)
            there = path.format(id=quote(request.path_params.get("id", ""), safe=""))
            content = answer(
                query,
                lambda seconds: (
                    Replies({}, []) if query.local else peers.ask(there, given, seconds)
                ),
            )
            return reply(content, 404 if "error" in content else 200)

        return Route(path, respond)

    def status(query: Query, ask: _Ask) -> Answer:
        return _whole_status(views.status(), ask(PATIENCE_SECONDS))

    def fleet_rows(query: FleetQuery, ask: _Ask) -> Answer:
        def first(rows: list[Any]) -> list[Any]:
            columns = "station", "kpi", *fleet.ORDERS[query.sort]
            keys = pl.DataFrame(
                {name: [row[name] for row in rows] for name in columns}, strict=False
            )
            return [
                rows[i]
                for i in fleet.first(keys.with_row_index(), query.sort, query.limit)["index"]
            ]

        own = views.fleet(query.q.lower().split(), query.sort, query.limit)
        return _merged(own, ask(PATIENCE_SECONDS), first)

    def event_rows(query: EventsQuery, ask: _Ask) -> Answer:
        def first(rows: list[Any]) -> list[Any]:
            # Workers that share a state folder have recalled the same closed incidents.
            events = {event.id: event for event in msgspec.convert(rows, list[Event])}
            return sorted(events.values(), key=gravity, reverse=True)[: query.limit]

        filters = {name: value for name, value in msgspec.structs.asdict(query).items() if value}
        own = views.events(query.q.lower().split(), filters, query.limit)
        return _merged(own, ask(PATIENCE_SECONDS), first)

    def series(query: SeriesQuery) -> Answer | None:
        found = views.series(query.station, query.kpi)
        return found and found | {"timeline": found["timeline"].columns()}

    def sought(
        path: str,
        kind: type[Q],
        find: Callable[[Q], Answer | None],
        seconds: float = PATIENCE_SECONDS,
    ) -> Route:
        return endpoint(
            path, kind, lambda query, ask: find(query) or _elsewhere(query, ask(seconds))
        )

    return [
        Route("/", lambda request: HTMLResponse(shell, headers=headers)),
        Route("/static/{name}", asset),
        endpoint("/api/status", Query, status),
        endpoint("/api/fleet", FleetQuery, fleet_rows),
        endpoint("/api/events", EventsQuery, event_rows),
        sought("/api/events/{id}", EventQuery, lambda query: views.event(query.id)),
        sought(
            "/api/events/{id}/field",
            EventQuery,
            lambda q: views.field(views.event(q.id)),
            FIELD_SECONDS,
        ),
        sought("/api/series", SeriesQuery, series),
        sought(
            "/api/series/correlation", SeriesQuery, lambda q: views.correlation(q.station, q.kpi)
        ),
        sought(
            "/api/series/field",
            SeriesQuery,
            lambda q: views.field(views.series(q.station, q.kpi)),
            FIELD_SECONDS,
        ),
    ]


def _elsewhere(query: Query, replies: Replies) -> Answer:
    for url, answer in replies.answers.items():
        return answer | {"worker": url}
    if isinstance(query, EventQuery):
        error = "Nothing is kept of this incident. Evidence lasts seven days."
    else:
        error = "No such series has been seen."
    return {"error": error, "unreachable": replies.unreachable}


def _merged(own: Answer, replies: Replies, first: Callable[[list[Any]], list[Any]]) -> Answer:
    answers = own, *replies.answers.values()
    rows = [row for answer in answers for row in answer["rows"]]
    return {
        "total": sum(answer["total"] for answer in answers),
        "rows": first(rows) if replies.answers and rows else rows,
        "unreachable": replies.unreachable,
    }


def _whole_status(own: Answer, replies: Replies) -> Answer:
    answers = own, *replies.answers.values()
    counts = "series", "ready", "scored", "evidence_lost"
    whole = own | {name: sum(answer[name] for answer in answers) for name in counts}
    for name in ("error_ratio", "coverage") if whole["scored"] else ():
        whole[name] = sum((a[name] or 0) * a["scored"] for a in answers) / whole["scored"]
    return whole | {
        "models": sorted({model for answer in answers for model in answer["models"]}),
        "newest": max((a["newest"] for a in answers if a["newest"] is not None), default=None),
        "open": sum((Counter(answer["open"]) for answer in answers), Counter()),
        "evidence_fault": next(filter(None, (a["evidence_fault"] for a in answers)), None),
        "workers": len(answers),
        "unreachable": replies.unreachable,
    }
