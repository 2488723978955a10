"""Firings, timers, runners and the ledger."""

from duetime.model.identity import is_timer_queue
from duetime.model.target import TENANTS
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries import browsing
from duetime.operations.queries.circumstances import circumstances_of
from duetime.operations.queries.details import firing_details
from duetime.operations.queries.holds import current_waits
from duetime.operations.queries.limit_views import limit_views
from duetime.store.transaction import Transaction
from duetime.web.pages.reading import Data, or_404, reading
from duetime.web.parameters import Parameters


def firing(context: AppContext, given: Parameters) -> Data:
    id = given.required("id")
    details = or_404(lambda: firing_details(context, id))
    with context.store.peek() as tx:
        assert tx is not None
        found = or_404(lambda: circumstances_of(tx, id))
    return {"details": details, "recurrence": found.recurrence, "circumstances": found}


def firings(context: AppContext, given: Parameters) -> Data:
    name, after = given.required("schedule"), given.number("after")
    # No index holds all of a use case's timers.
    statuses = [*browsing.FILTERS] if is_timer_queue(name) else [None, *browsing.FILTERS]
    status = given.text("status") or statuses[0]

    def read(tx: Transaction | None, _: int) -> Data:
        queue = stored_name(context, tx, name)
        schedule = tx.schedules.latest_definition(queue) if tx else None
        return {
            "firings": browsing.firings_page(tx, queue, status, after),
            "pruned": tx.tallies.get(queue).totals if tx else {},
            "has_recurrences": bool(tx and tx.recurrence_sets.get(queue)),
            "has_tenants": bool(schedule and schedule.group == TENANTS),
        }

    return reading(context, read) | {"schedule": name, "status": status, "statuses": statuses}


def dead_letters(context: AppContext, given: Parameters) -> Data:
    after = given.text("after") or ""
    return reading(context, lambda tx, _: {"piles": browsing.dead_letters(tx, after)})


def dead_count(context: AppContext, given: Parameters) -> Data:
    name = given.required("schedule")

    def read(tx: Transaction | None, _: int) -> Data:
        return {"schedule": name, "count": browsing.count_dead(tx, stored_name(context, tx, name))}

    return reading(context, read)


def timers(context: AppContext, given: Parameters) -> Data:
    after = given.text("after") or ""

    def read(tx: Transaction | None, _: int) -> Data:
        waits = current_waits(tx, upstreams=False) if tx else {}
        return {"piles": browsing.pending_timers(tx, after), "waits": waits}

    return reading(context, read)


def runners(context: AppContext, given: Parameters) -> Data:
    return reading(
        context, lambda tx, _: browsing.runners(tx)._asdict() | {"limits": limit_views({}, tx)}
    )


def ledger(context: AppContext, given: Parameters) -> Data:
    name, after = given.text("schedule"), given.number("after")

    def read(tx: Transaction | None, _: int) -> Data:
        return {"entries": browsing.ledger_page(tx, name and stored_name(context, tx, name), after)}

    return reading(context, read)
