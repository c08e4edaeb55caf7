"""The page's URLs. Every endpoint is a plain function, which starlette runs in its pool."""

from collections.abc import Callable
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from gafcast import InputError
from gafcast.daemon.web.encoding import Answer, to_json
from gafcast.daemon.web.html import STATIC, live_page, plotly_bundle
from gafcast.daemon.web.page import queries
from gafcast.daemon.web.page.api import Api, Ask
from gafcast.daemon.web.page.peers import WORKER_HEADER, Peers, Replies
from gafcast.daemon.web.page.queries import Q

# Scripts come from here alone. Styles may be inline, since plotly writes its own as it draws.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_AS_A_PEER = {"local": "true", "merging": "true"}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def routes(api: Api, peers: Peers) -> list[Route]:
    assets = {path.name: path for path in (*STATIC.iterdir(), plotly_bundle())}
    headers = _HEADERS | {WORKER_HEADER: peers.token}

    def reply(content: Answer, status: int) -> Response:
        return Response(to_json(content), status, headers, "application/json")

    def asset(request: Request) -> Response:
        path = assets.get(request.path_params["name"])
        if path is None:
            return reply({"error": "There is no such file."}, 404)
        response = FileResponse(path, 200, headers, _TYPES[path.suffix], stat_result=path.stat())
        if request.headers.get("If-None-Match") == response.headers["ETag"]:
            return Response(None, 304, headers)
        return response

    def endpoint(path: str, kind: type[Q], answer: Callable[[Q, Ask], Answer]) -> Route:
        def respond(request: Request) -> Response:
            given = {name: value for name, value in request.query_params.items() if value}
            try:
                query = queries.parse(given | request.path_params, kind)
            except InputError as error:
                return reply({"error": str(error)}, 400)

            def ask() -> Replies:
                there = path.format(id=quote(request.path_params.get("id", ""), safe=""))
                return Replies({}, []) if query.local else peers.ask(there, given | _AS_A_PEER)

            content = answer(query, ask)
            return reply(content, 404 if "error" in content else 200)

        return Route(path, respond)

    return [
        Route("/", lambda request: HTMLResponse(live_page(), headers=headers)),
        Route("/static/{name}", asset),
        endpoint("/api/status", queries.Query, api.status),
        endpoint("/api/fleet", queries.FleetQuery, api.fleet),
        endpoint("/api/problems", queries.ProblemsQuery, api.problems),
        endpoint("/api/problems/{id}", queries.ProblemQuery, api.problem),
        endpoint("/api/events", queries.EventsQuery, api.events),
        endpoint("/api/events/{id}", queries.EventQuery, api.event),
        endpoint("/api/events/{id}/field", queries.EventQuery, api.event_field),
        endpoint("/api/series", queries.SeriesQuery, api.series),
        endpoint("/api/series/correlation", queries.SeriesQuery, api.correlation),
        endpoint("/api/series/field", queries.SeriesQuery, api.series_field),
    ]
