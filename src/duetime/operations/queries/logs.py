"""Finding the firing whose output is wanted, and watching it while it runs."""

from collections.abc import Iterator

from duetime.errors import UsageError
from duetime.model.identity import TIMER_QUEUE
from duetime.operations.actions.firings import require_queue
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries.failing import failing_queues
from duetime.operations.queries.firings import filter_of, find_firing, latest_firings
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.transaction import Transaction

_NEWEST_READ = 50


def newest_begun(context: AppContext, name: str, target: object = None) -> Firing | None:
    """One that is running, or else the last to have begun. `name` may be "timer:USE_CASE"."""
    if name not in context.model.schedules and name in context.model.use_cases():
        name = TIMER_QUEUE + name
    require_queue(context, name)

    def latest(status: Status | None, count: int) -> list[Firing]:
        return latest_firings(context, filter_of(name, target, status), count)

    def candidates() -> Iterator[list[Firing]]:
        yield latest(Status.RUNNING, 1)
        # One target's firings lie far apart in a fan-out, so few are asked for.
        yield latest(None, _NEWEST_READ if target is None else 1)
        # The newest may all be waiting, or have been skipped behind one that was retried.
        ended = (Status.COMPLETED, Status.DEAD, Status.FAILED, Status.CANCELLED)
        last = [each for status in ended for each in latest(status, 1)]
        yield last + _failing(context, name) if target is None else last + latest(Status.PENDING, 5)

    for firings in candidates():
        if begun := [each for each in firings if each.started_at]:
            return max(begun, key=lambda each: (each.started_at, each.at))
    return None


def _failing(context: AppContext, name: str) -> list[Firing]:
    with context.store.peek() as tx:
        found = failing_queues(tx, [stored_name(context, tx, name)]) if tx else {}
        return [Firing.of(find_firing(tx, each.firing)) for each in found.values()]


def look_again(context: AppContext, firing: Firing) -> tuple[Firing, bool]:
    """The firing as it is now, and whether a live runner is running it."""
    with context.store.peek() as tx:
        try:
            row = find_firing(tx, firing.id)
        except UsageError:
            raise UsageError(f"{firing.id} has ended, and its record has been pruned") from None
        return Firing.of(row), bool(tx and _is_attended(tx, row))


def _is_attended(tx: Transaction, row: FiringRow) -> bool:
    if row.state.status is not Status.RUNNING:
        return False
    status = tx.claims.statuses([row.seq]).get(row.seq)
    live = {runner.id for runner in tx.runners.all() if runner.is_live(tx.now)}
    return status is not None and status.runner in live
