"""The dashboard as an ASGI app, with its own guards and its own sign-in."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from duetime.errors import DuetimeError
from duetime.operations.context import AppContext
from duetime.web.access import COOKIE, Access, Refusal, actor_of
from duetime.web.actions import ACTIONS
from duetime.web.pages import PAGES
from duetime.web.parameters import Parameters
from duetime.web.visit import STATIC, Visit, Visitor, redirect, static_file

_READ_ONLY = "This dashboard is read-only. Use the command line to act."


class Dashboard(Router):
    def __init__(self, context: AppContext, access: Access) -> None:
        super().__init__([Route("/{page:path}", self._answer, methods=["GET", "POST"])])
        self._context, self._access = context, access

    async def _answer(self, request: Request) -> Response:
        visitor = Visitor(
            actor_of(request),
            _READ_ONLY if self._access.read_only else None,
            can_sign_out=self._access.has_session(request),
        )
        visit = Visit(self._context, request.path_params["page"], visitor)
        try:
            response = await self._admit(request, visit)
        except DuetimeError as error:
            response = visit.failure(error)
        if response.status_code == 401:
            response.headers["www-authenticate"] = "Bearer"
        return response

    async def _admit(self, request: Request, visit: Visit) -> Response:
        self._access.check_host(request)
        is_post = request.method == "POST"
        if is_post:
            self._access.check_origin(request)
        elif visit.path in STATIC:
            return static_file(visit.path)
        query = request.scope["query_string"]
        given = await Parameters.in_body(request) if is_post else Parameters.in_form(query)
        if is_post and visit.path == "sign-in":
            return self._sign_in(request, visit, given)
        if is_post and visit.path == "sign-out":
            return _with_session(redirect("./"), request, None)
        if not self._access.is_signed_in(request):
            if visit.is_api:
                raise Refusal(401, "Send the token in a header: Authorization: Bearer TOKEN")
            return _ask_for_token(visit, "" if is_post else f"{visit.page}?{request.url.query}")
        if visit.path in ("sign-in", "sign-out"):
            return redirect("./")
        return await run_in_threadpool(visit.answer, given, is_post=is_post)

    def _sign_in(self, request: Request, visit: Visit, given: Parameters) -> Response:
        wanted = given.text("next") or ""
        if not self._access.is_token(given.text("token") or ""):
            return _ask_for_token(visit, wanted, "That is not the token.")
        is_ours = wanted.partition("?")[0] in (*PAGES, *ACTIONS)
        response = redirect(f"./{wanted.rstrip('?')}" if is_ours else "./")
        return _with_session(response, request, self._access.session)


def _with_session(response: Response, request: Request, session: str | None) -> Response:
    """None has the browser forget it."""
    response.set_cookie(
        COOKIE,
        session or "",
        max_age=None if session else 0,
        path=None,  # So the browser keeps it for this prefix, as the browser sees the prefix.
        httponly=True,
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


def _ask_for_token(visit: Visit, wanted: str, error: str | None = None) -> Response:
    return visit.html("sign-in", {"next": wanted, "error": error}, 401)
