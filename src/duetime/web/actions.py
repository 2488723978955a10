"""What the dashboard can do. Each is confirmed on a page of its own, and enters the ledger."""

from collections.abc import Callable
from typing import NamedTuple

from duetime.errors import UsageError
from duetime.operations.actions import by_hand, control, firings
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.actions.recurrences import Recurrences
from duetime.operations.context import AppContext
from duetime.operations.queries.recurrences import no_such_recurrence
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.web import confirmations, pages
from duetime.web.addresses import link
from duetime.web.notes import note_key
from duetime.web.parameters import Parameters


class Done(NamedTuple):
    result: dict[str, object]
    """For a script."""
    address: str
    """For a browser."""


class Action(NamedTuple):
    subject: pages.View
    """What its confirmation shows."""
    takes: tuple[str, ...]
    run: Callable[[AppContext, Parameters, str, Confirmation], Done]
    home: Callable[[Parameters, str], str]
    """The page that shows how things stand, with a note."""


def is_retriable(firing: Firing) -> bool:
    awaits_a_retry = firing.status is Status.PENDING and firing.attempts > 0
    return awaits_a_retry or firing.status in (Status.DEAD, Status.FAILED)


def is_cancellable(firing: Firing) -> bool:
    return firing.status in (Status.PENDING, Status.RUNNING, Status.DEAD)


def _fire(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    name, extra = given.required("name"), bool(given.flag("extra"))
    request = by_hand.FireRequest(
        name, actor, given.time("at"), extra, given.text("target"), detach=True
    )
    fired = by_hand.fire(context, request, confirmation=once)
    queued = once.progress.queued
    result, note = {"queued": queued, "firings": fired.firings}, note_key("fired", queued)
    if fired.firings:
        return Done(result, link("firing", id=fired.firings[0].id, done=note))
    return Done(result, _schedule_page(given, note))


def _pause(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    name = given.required("name")
    changed = control.pause(context, name, actor, given.text("reason"), once)
    note = "paused" if changed else "unchanged"
    return Done({"changed": changed}, _schedule_page(given, note))


def _resume(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    name = given.required("name")
    changed = control.resume(context, name, actor, given.flag("catch_up"), once) is not None
    note = "resumed" if changed else "unchanged"
    return Done({"changed": changed}, _schedule_page(given, note))


def _pause_recurrence(
    context: AppContext, given: Parameters, actor: str, once: Confirmation
) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor, once).pause(name, key)
    return _back_to_recurrence(context, name, key, changed, "paused")


def _resume_recurrence(
    context: AppContext, given: Parameters, actor: str, once: Confirmation
) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor, once).resume(name, key, catch_up=given.flag("catch_up"))
    return _back_to_recurrence(context, name, key, changed, "resumed")


def _back_to_recurrence(context: AppContext, name: str, key: str, changed: bool, note: str) -> Done:
    """A misspelt key must not pass for one that was already so."""
    if not changed and not Recurrences(context).get(name, key):
        raise no_such_recurrence(name, key)
    address = link("recurrence", name=name, key=key, done=note if changed else "unchanged")
    return Done({"changed": changed}, address)


def _remove_recurrence(
    context: AppContext, given: Parameters, actor: str, once: Confirmation
) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor, once).remove(name, key)
    note = "removed" if changed else "unchanged"
    return Done({"changed": changed}, link("recurrences", name=name, done=note))


def _retry(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    firing = firings.retry(context, given.required("id"), actor, once)
    return Done({"firing": firing}, link("firing", id=firing.id, done="retried"))


def _retry_all(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    name = given.required("schedule")
    if not (count := firings.retry_dead(context, name, actor, confirmation=once)):
        raise UsageError(f"{name} has no dead letters that can be retried")
    return Done({"retried": count}, _dead_letters_page(given, note_key("retried", count)))


def _cancel(context: AppContext, given: Parameters, actor: str, once: Confirmation) -> Done:
    firing = firings.cancel(context, given.required("id"), actor, once)
    note = "stopping" if firing.status is Status.RUNNING else "cancelled"
    return Done({"firing": firing}, link("firing", id=firing.id, done=note))


def _schedule_page(given: Parameters, note: str) -> str:
    return link("schedule", name=given.text("name"), done=note)


def _recurrences_page(given: Parameters, note: str) -> str:
    """Not the recurrence's own, since it may be gone."""
    return link("recurrences", name=given.text("name"), key=given.text("key"), done=note)


def _firing_page(given: Parameters, note: str) -> str:
    return link("firing", id=given.text("id"), done=note)


def _dead_letters_page(_: Parameters, note: str) -> str:
    return link("dead-letters", done=note)


_RECURRENCE = ("name", "key")

ACTIONS = {
    "fire": Action(confirmations.fire, ("name", "at", "extra", "target"), _fire, _schedule_page),
    "pause": Action(pages.definition, ("name", "reason"), _pause, _schedule_page),
    "resume": Action(confirmations.resume, ("name", "catch_up"), _resume, _schedule_page),
    "pause-recurrence": Action(pages.recurrence, _RECURRENCE, _pause_recurrence, _recurrences_page),
    "resume-recurrence": Action(
        confirmations.resume_recurrence,
        (*_RECURRENCE, "catch_up"),
        _resume_recurrence,
        _recurrences_page,
    ),
    "remove-recurrence": Action(
        pages.recurrence, _RECURRENCE, _remove_recurrence, _recurrences_page
    ),
    "retry": Action(pages.firing, ("id",), _retry, _firing_page),
    "retry-all": Action(pages.dead_count, ("schedule",), _retry_all, _dead_letters_page),
    "cancel": Action(confirmations.cancel, ("id",), _cancel, _firing_page),
}
