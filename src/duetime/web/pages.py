"""What each page shows. Its template and the JSON API are given the same values."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from duetime.durations import DAY, MINUTE
from duetime.errors import StoreError, UsageError, worded
from duetime.model.identity import is_timer_queue
from duetime.operations.context import AppContext
from duetime.operations.explain.why import explain
from duetime.operations.forecast.simulate import expected_load
from duetime.operations.names import stored_name
from duetime.operations.queries import browsing, recurrence_views
from duetime.operations.queries import recent as outcomes
from duetime.operations.queries.details import firing_details
from duetime.operations.queries.directory import directory, find_schedule, next_due
from duetime.operations.queries.holds import waits_for_work
from duetime.operations.queries.schedules import coming_of, present
from duetime.operations.readiness.report import assess
from duetime.status import Status
from duetime.store.transaction import Transaction
from duetime.times import to_datetime
from duetime.web.access import Refusal
from duetime.web.parameters import Parameters

Data = dict[str, Any]
View = Callable[[AppContext, Parameters], Data]
_FoundT = TypeVar("_FoundT")

_LOAD_BUCKET = 15 * MINUTE
_COMING = 5
_RECENT = 20
_ROWS = 10


def overview(context: AppContext, given: Parameters) -> Data:
    report = assess(context)
    search, page = given.text("q") or "", given.number("page") or 1
    troubled = {each.schedule for each in report.findings if each.severity != "info"}

    def listing(tx: Transaction | None, now: int) -> Data:
        found = directory(context.model, tx, now, search, page, troubled)
        return {"report": report, "directory": found, "totals": None, "load": None}

    def with_records(tx: Transaction | None, now: int) -> Data:
        return listing(tx, now) | {"totals": browsing.totals(tx)}

    if not any(each.code.startswith("database_") for each in report.findings):
        with suppress(StoreError):
            data = _read(context, with_records)
            now = present(context)
            start = now - now % _LOAD_BUCKET
            load = expected_load(context, start, start + DAY, _LOAD_BUCKET)
            return data | {"load": [bucket._asdict() for bucket in load]}
    return listing(None, present(context))


def schedule(context: AppContext, given: Parameters) -> Data:
    name = given.required("name")

    def read(tx: Transaction | None, now: int) -> Data:
        found, view = _found(lambda: find_schedule(context.model, tx, now, name))
        queue = stored_name(context, tx, name)
        # Recurrences share no instants, so their firings are listed and not counted.
        fans_out = found.fans_out
        data = {
            "schedule": view,
            **coming_of(found, now, _COMING).to_data(),
            "shown_in": (found.rule.own_zone or found.zone_for(None)).name,
            "recent": outcomes.recent_outcomes(tx, queue, _RECENT, counted=fans_out) if tx else [],
            "timings": outcomes.recent_timings(tx, queue) if tx else [],
            "progress": outcomes.fan_out_progress(tx, queue, _ROWS) if tx else [],
            "firings": browsing.firings_page(None if fans_out else tx, queue, size=_ROWS).items,
            "pruned": _pruned(tx, queue),
            "ledger": browsing.ledger_page(tx, queue, size=_ROWS // 2).items,
            "waits": [],
        }
        if tx and (follower := tx.followers.get(queue)):
            data["waits"] = waits_for_work(tx, follower)
        if found.is_per_recurrence:
            data["next_due_at"] = next_due(tx, queue)
            data["recurrences"] = recurrence_views.search(context, tx, name, size=_ROWS // 2)
            data["estimate"] = recurrence_views.estimate(context, tx, name)
        return data

    try:
        data = _read(context, read)
    except StoreError as error:
        if name not in context.model.schedules:
            raise
        return read(None, present(context)) | {"findings": [], "unreachable": worded(error, "page")}
    about_it = [each for each in assess(context).findings if each.schedule == name]
    return data | {"findings": about_it, "unreachable": None}


def definition(context: AppContext, given: Parameters) -> Data:
    name = given.required("name")
    return _read(
        context,
        lambda tx, now: {
            "schedule": _found(lambda: find_schedule(context.model, tx, now, name))[1]
        },
    )


def recurrences(context: AppContext, given: Parameters) -> Data:
    name, prefix = given.text("name"), given.text("key") or ""
    owner, after = given.text("owner"), given.text("after")

    def read(tx: Transaction | None, _: int) -> Data:
        return {"recurrences": recurrence_views.search(context, tx, name, prefix, owner, after)}

    return _read(context, read)


def recurrence(context: AppContext, given: Parameters) -> Data:
    name, key = given.required("name"), given.required("key")

    def read(tx: Transaction | None, now: int) -> Data:
        found = _found(lambda: recurrence_views.details(context, tx, name, key))
        data = {"recurrence": found.recurrence, **found.coming.to_data(), "firings": found.firings}
        with suppress(UsageError):  # Its schedule may be retired, or not yet deployed.
            return data | {"schedule": find_schedule(context.model, tx, now, name)[1]}
        return data | {"schedule": None}

    return _read(context, read)


def why(context: AppContext, given: Parameters) -> Data:
    """Counting every target of a large fan-out takes a while, so it waits to be asked for."""
    name, at, target = given.required("name"), given.time("at"), given.text("target")
    data: Data = definition(context, given) | {"explanation": None, "outcome": None}
    if target is None and not given.flag("exact"):
        if data["schedule"].scope == "per_recurrence":
            raise UsageError(
                f"each recurrence of {name} has instants of its own, so give a key as the target"
            )
        with context.store.peek() as tx:
            queue = stored_name(context, tx, name)
            recent = outcomes.recent_outcomes(tx, queue, _RECENT, counted=True) if tx else []
        asked = [each for each in recent if at is None or each.at == to_datetime(at)]
        if asked and asked[-1].at_least:
            return data | {"outcome": asked[-1]}
    return data | {"explanation": explain(context, name, at, target)}


def firing(context: AppContext, given: Parameters) -> Data:
    id = given.required("id")
    details = _found(lambda: firing_details(context, id))
    with context.store.peek() as tx:
        return {"details": details, "recurrence": recurrence_views.key_of_firing(tx, id)}


def firings(context: AppContext, given: Parameters) -> Data:
    name, after = given.required("schedule"), given.number("after")
    # No index holds all of a use case's timers.
    statuses = [*browsing.FILTERS] if is_timer_queue(name) else [None, *browsing.FILTERS]
    status = given.text("status") or statuses[0]

    def read(tx: Transaction | None, _: int) -> Data:
        queue = stored_name(context, tx, name)
        page = browsing.firings_page(tx, queue, status, after)
        is_keyed = bool(tx and tx.recurrence_sets.get(queue))
        return {"firings": page, "pruned": _pruned(tx, queue), "has_recurrences": is_keyed}

    return _read(context, read) | {"schedule": name, "status": status, "statuses": statuses}


def dead_letters(context: AppContext, given: Parameters) -> Data:
    after = given.text("after") or ""
    return _read(context, lambda tx, _: {"piles": browsing.dead_letters(tx, after)})


def dead_count(context: AppContext, given: Parameters) -> Data:
    name = given.required("schedule")
    return _read(context, lambda tx, _: {"schedule": name, "count": browsing.count_dead(tx, name)})


def timers(context: AppContext, given: Parameters) -> Data:
    after = given.text("after") or ""
    return _read(context, lambda tx, _: {"piles": browsing.pending_timers(tx, after)})


def runners(context: AppContext, given: Parameters) -> Data:
    return _read(context, lambda tx, _: browsing.runners(tx)._asdict())


def ledger(context: AppContext, given: Parameters) -> Data:
    name, after = given.text("schedule"), given.number("after")

    def read(tx: Transaction | None, _: int) -> Data:
        return {"entries": browsing.ledger_page(tx, name and stored_name(context, tx, name), after)}

    return _read(context, read)


def _pruned(tx: Transaction | None, queue: str) -> dict[Status, int]:
    return tx.tallies.get(queue).totals if tx else {}


def _read(context: AppContext, read: Callable[[Transaction | None, int], Data]) -> Data:
    """Pages tell the time by the database's clock, since that decides what is due."""
    with context.store.peek() as tx:
        now = tx.now if tx else present(context)
        return {"now": to_datetime(now), **read(tx, now)}


def _found(look_up: Callable[[], _FoundT]) -> _FoundT:
    try:
        return look_up()
    except UsageError as error:
        raise Refusal(404, worded(error, "page")) from None


PAGES: dict[str, View] = {
    "": overview,
    "schedule": schedule,
    "recurrences": recurrences,
    "recurrence": recurrence,
    "why": why,
    "firing": firing,
    "firings": firings,
    "dead-letters": dead_letters,
    "timers": timers,
    "runners": runners,
    "ledger": ledger,
}
