"""What the dashboard can do. Each is confirmed on a page of its own, and enters the ledger."""

from collections.abc import Callable
from typing import NamedTuple

from duetime.errors import UsageError
from duetime.operations.actions import by_hand, control, firings
from duetime.operations.actions.recurrences import Recurrences
from duetime.operations.context import AppContext
from duetime.operations.queries.recurrences import no_such_recurrence
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.web import pages
from duetime.web.addresses import link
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
    run: Callable[[AppContext, Parameters, str], Done]


# A page is told only the key, so that no link can make it say something else.
NOTES = {
    "fired": "Fired. It waits for a runner to take it up.",
    "paused": "Paused. Work that is running will finish.",
    "resumed": "Resumed.",
    "removed": "Removed. Its firings that had not started are skipped.",
    "retried": "Queued for another attempt.",
    "cancelled": "Cancelled.",
    "stopping": "Its runner has been asked to stop it.",
    "unchanged": "That was already so, and nothing changed.",
}


def is_retriable(firing: Firing) -> bool:
    awaits_a_retry = firing.status is Status.PENDING and firing.attempts > 0
    return awaits_a_retry or firing.status in (Status.DEAD, Status.FAILED)


def is_cancellable(firing: Firing) -> bool:
    return firing.status in (Status.PENDING, Status.RUNNING, Status.DEAD)


def _fire(context: AppContext, given: Parameters, actor: str) -> Done:
    name, extra = given.required("name"), bool(given.flag("extra"))
    request = by_hand.FireRequest(
        name, actor, given.time("at"), extra, given.text("target"), detach=True
    )
    fired = by_hand.fire(context, request)
    result = {"queued": fired.counts.total(), "firings": fired.firings}
    if fired.firings:
        return Done(result, link("firing", id=fired.firings[0].id, done="fired"))
    return Done(result, link("schedule", name=name, done="fired"))


def _pause(context: AppContext, given: Parameters, actor: str) -> Done:
    name = given.required("name")
    changed = control.pause(context, name, actor, given.text("reason"))
    note = "paused" if changed else "unchanged"
    return Done({"changed": changed}, link("schedule", name=name, done=note))


def _resume(context: AppContext, given: Parameters, actor: str) -> Done:
    name = given.required("name")
    changed = control.resume(context, name, actor, given.flag("catch_up")) is not None
    note = "resumed" if changed else "unchanged"
    return Done({"changed": changed}, link("schedule", name=name, done=note))


def _pause_recurrence(context: AppContext, given: Parameters, actor: str) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor).pause(name, key)
    return _back_to_recurrence(context, name, key, changed, "paused")


def _resume_recurrence(context: AppContext, given: Parameters, actor: str) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor).resume(name, key, catch_up=given.flag("catch_up"))
    return _back_to_recurrence(context, name, key, changed, "resumed")


def _back_to_recurrence(context: AppContext, name: str, key: str, changed: bool, note: str) -> Done:
    """A misspelt key must not pass for one that was already so."""
    if not changed and not Recurrences(context).get(name, key):
        raise no_such_recurrence(name, key)
    address = link("recurrence", name=name, key=key, done=note if changed else "unchanged")
    return Done({"changed": changed}, address)


def _remove_recurrence(context: AppContext, given: Parameters, actor: str) -> Done:
    name, key = given.required("name"), given.required("key")
    changed = Recurrences(context, actor).remove(name, key)
    note = "removed" if changed else "unchanged"
    return Done({"changed": changed}, link("recurrences", name=name, done=note))


def _retry(context: AppContext, given: Parameters, actor: str) -> Done:
    firing = firings.retry(context, given.required("id"), actor)
    return Done({"firing": firing}, link("firing", id=firing.id, done="retried"))


def _retry_all(context: AppContext, given: Parameters, actor: str) -> Done:
    name = given.required("schedule")
    if not (count := firings.retry_dead(context, name, actor)):
        raise UsageError(f"{name} has no dead letters that can be retried")
    return Done({"retried": count}, link("dead-letters", done="retried"))


def _cancel(context: AppContext, given: Parameters, actor: str) -> Done:
    firing = firings.cancel(context, given.required("id"), actor)
    note = "stopping" if firing.status is Status.RUNNING else "cancelled"
    return Done({"firing": firing}, link("firing", id=firing.id, done=note))


ACTIONS = {
    "fire": Action(pages.definition, ("name", "at", "extra", "target"), _fire),
    "pause": Action(pages.definition, ("name", "reason"), _pause),
    "resume": Action(pages.definition, ("name", "catch_up"), _resume),
    "pause-recurrence": Action(pages.recurrence, ("name", "key"), _pause_recurrence),
    "resume-recurrence": Action(pages.recurrence, ("name", "key", "catch_up"), _resume_recurrence),
    "remove-recurrence": Action(pages.recurrence, ("name", "key"), _remove_recurrence),
    "retry": Action(pages.firing, ("id",), _retry),
    "retry-all": Action(pages.dead_count, ("schedule",), _retry_all),
    "cancel": Action(pages.firing, ("id",), _cancel),
}
