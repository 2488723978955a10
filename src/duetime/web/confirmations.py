"""What each confirmation shows, and the hidden fields that make it count once."""

import hashlib
import json
import re
import secrets

from duetime.errors import UsageError
from duetime.operations.actions import previews
from duetime.operations.actions.confirmation import Confirmation, ConfirmationId
from duetime.operations.context import AppContext
from duetime.operations.queries.schedules import present
from duetime.times import LATEST, parse_time, to_datetime
from duetime.web import pages
from duetime.web.pages import Data
from duetime.web.parameters import Parameters

FIELDS = ("confirmation", "shown", "in_doubt")
"""What a form sends besides its action's parameters."""

_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{32})")


def draw(context: AppContext, view: pages.View, given: Parameters) -> Data:
    """The view's "now" goes into the id, so that the action means what the page said."""
    data = view(context, given)
    drawn_at = parse_time(data["now"]) if "now" in data else _now(context)
    return data | {"confirmation": f"{drawn_at}-{secrets.token_hex(16)}"}


def sent_in(given: Parameters, action: str, takes: tuple[str, ...]) -> Confirmation:
    """A form that is sent again with other answers asks for something else."""
    if (text := given.text("confirmation")) is None:
        return Confirmation()
    if not (found := _ID.fullmatch(text)) or int(found[1]) > LATEST:
        raise UsageError(
            "That confirmation is not one that this dashboard drew. Open its page again."
        )
    key = _digest(found[2], action, *map(given.text, takes))
    return Confirmation(ConfirmationId(int(found[1]), key))


def fire(context: AppContext, given: Parameters) -> Data:
    data = pages.definition(context, given) | {"shown": _shown(given)}
    schedule = context.model.schedule(given.required("name"))
    with context.store.peek() as tx:
        now = present(context, tx)
        try:
            at, target = given.time("at"), given.text("target")
            preview = previews.fire(context, tx, schedule, at=at, target=target, now=now)
        except UsageError as error:
            preview = previews.FirePreview(schedule.target_kind, problem=error)
    return data | {"preview": preview, "now": to_datetime(now)}


def is_edited(given: Parameters) -> bool:
    """Whether the instant or the target is not the one that the confirmation described."""
    return given.text("shown") not in (None, _shown(given))


def resume(context: AppContext, given: Parameters) -> Data:
    data = pages.definition(context, given)
    with context.store.peek() as tx:
        return data | {"preview": tx and previews.resume(context, tx, given.required("name"))}


def resume_recurrence(context: AppContext, given: Parameters) -> Data:
    data = pages.recurrence(context, given)
    name, key = given.required("name"), given.required("key")
    with context.store.peek() as tx:
        return data | {"preview": tx and previews.resume_recurrence(context, tx, name, key)}


def cancel(context: AppContext, given: Parameters) -> Data:
    data = pages.firing(context, given)
    with context.store.read() as tx:
        return data | {"skipped": previews.skipped_by_cancelling(tx, given.required("id"))}


def _now(context: AppContext) -> int:
    with context.store.peek() as tx:
        return present(context, tx)


def _shown(given: Parameters) -> str:
    return _digest(given.text("at"), given.text("target"))


def _digest(*values: str | None) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]
