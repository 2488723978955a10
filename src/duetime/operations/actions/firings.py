"""Retrying firings and cancelling them."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Literal

from duetime.errors import UsageError
from duetime.model.identity import is_timer_queue, schedule_of
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.actions.control import require_known
from duetime.operations.context import AppContext
from duetime.operations.queries.firings import filter_of, find_firing, matching_rows
from duetime.operations.records import Firing
from duetime.plurals import counted
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.tables.ledger import Entry
from duetime.store.transaction import Transaction

_PAGE = 1_000


def require_queue(context: AppContext, queue: str) -> None:
    """Timers may name a use case that nothing declares, so only a schedule's name is checked."""
    if not is_timer_queue(queue):
        require_known(context, queue)


def retry(
    context: AppContext, id: str, actor: str, confirmation: Confirmation | None = None
) -> Firing:
    """Give a dead or failed firing a fresh set of attempts, or cut short a wait for a retry."""

    def revive(tx: Transaction, row: FiringRow) -> None:
        if not tx.firings.revive([row.seq]) and not tx.firings.hasten(row.seq):
            raise UsageError(
                f"{id} is {row.state.status}. Only a dead or failed firing, or one that awaits"
                " another attempt, can be retried."
            )

    return _change(context, id, revive, "retried", actor, confirmation or Confirmation())


def retry_dead(
    context: AppContext,
    schedule: str,
    actor: str,
    *,
    target: object = None,
    confirmation: Confirmation | None = None,
) -> int:
    """Retry all of a schedule's dead letters. "timer:NAME" stands for a use case's timers."""
    require_queue(context, schedule)
    confirmation = confirmation or Confirmation()
    seqs = sorted(matching_rows(context, filter_of(schedule, target, Status.DEAD)))
    # With none left, a confirmation must still learn whether it is what retried them.
    has_more = bool(seqs or confirmation.id)
    while has_more:
        with confirmation.step(context.store) as (tx, progress):
            # Those up to the mark have had their retry, though they may have died again.
            start = bisect_right(seqs, progress.mark or 0)
            if page := seqs[start : start + _PAGE]:
                progress.queued += _revive(tx, schedule, page, actor)
                progress.mark = page[-1]
            has_more = start + _PAGE < len(seqs)
            progress.is_done = not has_more and progress.queued > 0
    context.nudge()
    return confirmation.progress.queued


def _revive(tx: Transaction, queue: str, seqs: list[int], actor: str) -> int:
    # Dead timers may share a key, which only one unfinished timer can hold.
    step = 1 if is_timer_queue(queue) else _PAGE
    count = sum(tx.firings.revive(seqs[i : i + step]) for i in range(0, len(seqs), step))
    detail = f"{counted(count, 'dead letter')} of {queue}"
    tx.ledger.record([Entry("retried", schedule_of(queue), detail, actor, total=count)])
    return count


def cancel(
    context: AppContext, id: str, actor: str, confirmation: Confirmation | None = None
) -> Firing:
    """Cancel a pending firing or a dead letter, or ask a running one to stop."""

    def end(tx: Transaction, row: FiringRow) -> None:
        if tx.firings.cancel(row.seq, actor) is None:
            status = find_firing(tx, id).state.status  # It may have ended since `row` was read.
            raise UsageError(f"{id} is already {status}, so there is nothing to cancel")

    return _change(context, id, end, "cancelled", actor, confirmation or Confirmation())


def _change(
    context: AppContext,
    id: str,
    write: Callable[[Transaction, FiringRow], None],
    kind: Literal["retried", "cancelled"],
    actor: str,
    confirmation: Confirmation,
) -> Firing:
    """Write to one firing, and enter that in the ledger. Returns the firing as it then is."""
    with context.store.peek() as tx:
        find_firing(tx, id)  # First, so that a mistyped id creates no database.
    with confirmation.transaction(context.store) as tx:
        row = find_firing(tx, id)
        write(tx, row)
        tx.ledger.record([Entry(kind, row.schedule, id, actor, row.instant, row.instant, 1)])
        firing = Firing.of(find_firing(tx, id))
    context.nudge()
    return firing
