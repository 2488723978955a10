"""From a request to a response: the guards, then a page, its JSON twin or an action."""

from importlib.resources import files
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, Router

from duetime.errors import AlreadyClaimed, DuetimeError, StoreError, UsageError, worded
from duetime.operations.context import AppContext
from duetime.operations.queries.schedules import present
from duetime.times import to_datetime
from duetime.web.access import COOKIE, Access, Refusal, actor_of
from duetime.web.actions import ACTIONS, NOTES
from duetime.web.pages import PAGES
from duetime.web.parameters import Parameters
from duetime.web.rendering import as_json, render

_STATIC = {
    "static/style.css": "text/css",
    "static/refresh.js": "text/javascript",
    "static/icon.svg": "image/svg+xml",
}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    # Not no-referrer, under which a browser hides the Origin of our own forms.
    "referrer-policy": "same-origin",
}
_STATUSES = {AlreadyClaimed: 409, UsageError: 400, StoreError: 503}


class Dashboard(Router):
    def __init__(self, context: AppContext, access: Access) -> None:
        super().__init__([Route("/{page:path}", self._answer, methods=["GET", "POST"])])
        self._context, self._access = context, access

    async def _answer(self, request: Request) -> Response:
        visit = _Visit(self._context, self._access, request)
        try:
            response = await visit.answer()
        except DuetimeError as error:
            response = visit.failure(error)
        response.headers.update(_HEADERS)
        response.headers.setdefault("cache-control", "no-store")
        return response


class _Visit:
    def __init__(self, context: AppContext, access: Access, request: Request) -> None:
        self._context, self._access, self._request = context, access, request
        self._path: str = request.path_params["page"]
        self._is_api = self._path == "api" or self._path.startswith("api/")
        self._page = (
            self._path.removeprefix("api").removeprefix("/") if self._is_api else self._path
        )

    async def answer(self) -> Response:
        request, access, page = self._request, self._access, self._page
        access.check_host(request)
        is_post = request.method == "POST"
        if is_post:
            access.check_origin(request)
        elif self._path in _STATIC:
            content = files(__package__).joinpath(self._path).read_bytes()
            return Response(content, 200, {"cache-control": "max-age=300"}, _STATIC[self._path])
        query = request.scope["query_string"]
        given = await Parameters.in_body(request) if is_post else Parameters.in_form(query)
        if is_post and self._path == "sign-in":
            return self._sign_in(given)
        if not access.is_signed_in(request):
            if self._is_api:
                raise Refusal(401, "Send the token in a header: Authorization: Bearer TOKEN")
            return self._ask_for_token("" if is_post else f"{page}?{request.url.query}")
        if page in ACTIONS:
            access.check_writable()
            return await run_in_threadpool(self._act if is_post else self._confirm, given)
        if self._path == "sign-in":
            return RedirectResponse("./", 303)
        if page not in PAGES:
            raise Refusal(404, "There is no such page.")
        if is_post:
            raise Refusal(405, "This can only be read, with GET.")
        return await run_in_threadpool(self._show, given)

    def failure(self, error: DuetimeError) -> Response:
        status = _status_of(error)
        if self._is_api:
            response = _json({"error": worded(error, "page")}, status)
        else:
            # A page that failed for want of the database comes back by itself.
            response = self._html("error", {"error": error, "refresh": status == 503}, status)
        if status == 401:
            response.headers["www-authenticate"] = "Bearer"
        if status == 405:
            response.headers["allow"] = "POST" if self._page in ACTIONS else "GET, HEAD"
        return response

    def _show(self, given: Parameters) -> Response:
        data = PAGES[self._page](self._context, given)
        if self._is_api:
            return _json(data)
        note = NOTES.get(given.text("done") or "")
        extras = {"given": given, "note": note, "refresh": not given.text("exact")}
        return self._html(self._page or "overview", data | extras)

    def _confirm(self, given: Parameters, error: DuetimeError | None = None) -> Response:
        if self._is_api:
            raise Refusal(405, "An action needs POST.")
        data = ACTIONS[self._page].subject(self._context, given)
        data |= {"given": given, "error": error, "obstacle": None}
        return self._html(f"confirm/{self._page}", data, _status_of(error) if error else 200)

    def _act(self, given: Parameters) -> Response:
        action = ACTIONS[self._page]
        given.refuse_all_but(action.takes)
        try:
            done = action.run(self._context, given, actor_of(self._request))
        except (UsageError, AlreadyClaimed) as error:
            if self._is_api:
                raise
            return self._confirm(given, error)
        return _json(done.result) if self._is_api else RedirectResponse(done.address, 303)

    def _sign_in(self, given: Parameters) -> Response:
        wanted = given.text("next") or ""
        if not self._access.is_token(given.text("token") or ""):
            return self._ask_for_token(wanted, "That is not the token.")
        is_ours = wanted.partition("?")[0] in (*PAGES, *ACTIONS)
        response = RedirectResponse(f"./{wanted.rstrip('?')}" if is_ours else "./", 303)
        is_secure = self._request.headers.get("origin", "").startswith("https:")
        # With no path, the browser keeps it for this prefix, as the browser sees the prefix.
        response.set_cookie(
            COOKIE, self._access.session, path=None, httponly=True, secure=is_secure
        )
        return response

    def _ask_for_token(self, wanted: str, error: str | None = None) -> Response:
        response = self._html("sign-in", {"next": wanted, "error": error}, 401)
        response.headers["www-authenticate"] = "Bearer"
        return response

    def _html(self, template: str, data: dict[str, Any], status: int = 200) -> Response:
        frame = {
            "page": self._page,
            "root": "../" * self._path.count("/"),
            "now": to_datetime(present(self._context)),
            "can_act": not self._access.read_only,
            "note": None,
            "refresh": False,
            "http_status": status,
        }
        return HTMLResponse(render(template, frame | data).encode(errors="replace"), status)


def _json(value: object, status: int = 200) -> Response:
    return Response(as_json(value), status, media_type="application/json")


def _status_of(error: DuetimeError) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
