"""One request for a page, its JSON twin or an action, whichever server it came through.

The server decides who is let in. Starlette's responses serve here only as plain values.
"""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from starlette.responses import HTMLResponse, RedirectResponse, Response

from duetime.errors import AlreadyClaimed, DuetimeError, StoreError, UsageError, worded
from duetime.operations.actions.by_hand.refusals import InstantTaken
from duetime.operations.actions.confirmation import AlreadyDone, Confirmation, Effect
from duetime.operations.context import AppContext
from duetime.operations.queries.schedules import present
from duetime.times import to_datetime
from duetime.web import confirmations
from duetime.web.access import Refusal
from duetime.web.actions import ACTIONS
from duetime.web.notes import note_for, note_key
from duetime.web.pages import PAGES
from duetime.web.parameters import Parameters
from duetime.web.rendering import as_json, render

STATIC = {
    "static/style.css": "text/css",
    "static/refresh.js": "text/javascript",
    "static/icon.svg": "image/svg+xml",
}
PATHS = ("api", *(api + page for page in (*PAGES, *ACTIONS) for api in ("", "api/")))
"""All that there is under the prefix, besides the static files."""

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    # Not no-referrer, under which a browser hides the Origin of our own forms.
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_STATUSES = {AlreadyClaimed: 409, UsageError: 400, StoreError: 503}


class Visitor(NamedTuple):
    name: str
    """For the ledger."""
    why_read_only: str | None
    """None for one who may act."""
    hidden_fields: Mapping[str, str] = {}
    """What each action's form must send back."""
    program: str = "duetime"
    """How they call the command line."""
    can_sign_out: bool = False


class Visit:
    def __init__(self, context: AppContext, path: str, visitor: Visitor) -> None:
        self._context, self._visitor, self.path = context, visitor, path
        self.is_api = path == "api" or path.startswith("api/")
        self.page = path.removeprefix("api").removeprefix("/") if self.is_api else path

    def answer(self, given: Parameters, *, is_post: bool) -> Response:
        """For a visitor who has been let in. Give what it raises to `failure`."""
        if self.page in ACTIONS:
            if self._visitor.why_read_only:
                raise Refusal(403, self._visitor.why_read_only)
            return self._act(given) if is_post else self._confirm(given)
        if self.page not in PAGES:
            raise Refusal(404, "There is no such page.")
        if is_post:
            raise Refusal(405, "This can only be read, with GET.")
        return self._show(given)

    def failure(self, error: DuetimeError) -> Response:
        status = _status_of(error)
        if self.is_api:
            response = _json({"error": worded(error, "page")}, status)
        else:
            # A page comes back with the database. A refresh would undo a confirmation's choices.
            refresh = status == 503 and self.page in PAGES
            response = self.html("error", {"error": error, "refresh": refresh}, status)
        if status == 405:
            response.headers["allow"] = "POST" if self.page in ACTIONS else "GET, HEAD"
        return response

    def html(self, template: str, data: dict[str, Any], status: int = 200) -> Response:
        frame = {
            "page": self.page,
            "root": "../" * self.path.count("/"),
            "now": to_datetime(present(self._context)),
            "can_act": not self._visitor.why_read_only,
            "can_sign_out": self._visitor.can_sign_out,
            "hidden_fields": self._visitor.hidden_fields,
            "note": None,
            "refresh": False,
            "http_status": status,
        }
        text = render(template, frame | data, self._visitor.program)
        return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)

    def _show(self, given: Parameters) -> Response:
        data = PAGES[self.page](self._context, given)
        if self.is_api:
            return _json(data)
        note = note_for(given.text("done") or "")
        extras = {"given": given, "note": note, "refresh": not given.text("exact")}
        return self.html(self.page or "overview", data | extras)

    def _confirm(
        self, given: Parameters, error: DuetimeError | None = None, *, is_edited: bool = False
    ) -> Response:
        if self.is_api:
            raise Refusal(405, "An action needs POST.")
        data = confirmations.draw(self._context, ACTIONS[self.page].subject, given)
        taken = error if isinstance(error, InstantTaken) else None
        data |= {"given": given, "error": error, "obstacle": None}
        data |= {"taken": taken, "is_edited": is_edited}
        return self.html(f"confirm/{self.page}", data, _status_of(error) if error else 200)

    def _act(self, given: Parameters) -> Response:
        action = ACTIONS[self.page]
        given.refuse_all_but(action.takes + (() if self.is_api else confirmations.FIELDS))
        confirmation = confirmations.sent_in(given, self.page, action.takes)
        try:
            return self._carry_out(given, confirmation)
        except AlreadyDone:
            return redirect(action.home(given, note_key("repeated", confirmation.progress.queued)))
        except StoreError as error:
            return self._cut_short(given, confirmation, error)

    def _carry_out(self, given: Parameters, confirmation: Confirmation) -> Response:
        if confirmations.is_edited(given):
            return self._confirm(given, is_edited=True)
        try:
            done = ACTIONS[self.page].run(self._context, given, self._visitor.name, confirmation)
        except (UsageError, AlreadyClaimed) as error:
            if self.is_api:
                raise
            return self._confirm(given, error)
        return _json(done.result) if self.is_api else redirect(done.address)

    def _cut_short(
        self, given: Parameters, confirmation: Confirmation, error: StoreError
    ) -> Response:
        """Say whether the action took effect, and offer to send the same confirmation again."""
        if self.is_api:
            return _json({"error": worded(error, "page"), "effect": confirmation.effect}, 503)
        action, effect = ACTIONS[self.page], confirmation.effect
        if effect is Effect.NONE and given.text("in_doubt"):  # An earlier sending may have acted.
            effect = Effect.UNKNOWN
        fields = {name: given.text(name) for name in (*action.takes, *confirmations.FIELDS)}
        fields["in_doubt"] = None if effect is Effect.NONE else "true"
        can_resend = confirmation.id and effect is not Effect.WHOLE
        data = {
            "error": error,
            "effect": effect,
            "queued": confirmation.progress.queued,
            "again": {name: value for name, value in fields.items() if value and can_resend},
            "home": action.home(given, ""),
        }
        return self.html("confirm/cut-short", data, 503)


def static_file(path: str) -> Response:
    content = files(__package__).joinpath(path).read_bytes()
    return Response(content, 200, _HEADERS | {"cache-control": "max-age=300"}, STATIC[path])


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303, _HEADERS)


def _json(value: object, status: int = 200) -> Response:
    return Response(as_json(value), status, _HEADERS, "application/json")


def _status_of(error: DuetimeError) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
