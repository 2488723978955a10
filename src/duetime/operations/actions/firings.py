"""Finding firings, retrying them and cancelling them."""

from collections.abc import Callable, Iterator
from typing import Literal

from duetime.errors import UsageError, did_you_mean
from duetime.model.identity import is_timer_queue, parse_firing_id, schedule_of
from duetime.model.target import target_id
from duetime.operations.context import AppContext
from duetime.operations.records import Firing
from duetime.plurals import counted
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.tables.ledger import Entry
from duetime.store.transaction import Transaction

_PAGE = 1_000


def list_firings(
    context: AppContext,
    schedule: str | None = None,
    target: object = None,
    status: str | None = None,
    *,
    newest: int | None = None,
) -> Iterator[Firing]:
    """All that match, by instant; or the `newest` few, newest first. Creates no database."""
    wanted = _parse_status(status) if status is not None else None
    return _read(context, _matching(context, schedule, target, wanted, newest))


def _matching(
    context: AppContext,
    queue: str | None,
    target: object,
    status: Status | None,
    newest: int | None = None,
) -> list[int]:
    id = None if target is None else target_id(target)
    with context.store.peek() as tx:
        if tx is None:
            return []
        whose = id and _as_stored(tx, queue, id)
        return tx.history.matching(queue, whose, status, newest=newest)


def _as_stored(tx: Transaction, queue: str | None, id: str) -> str:
    """Object 12 may be written #12, but a tenant's id may really begin so. The firings tell."""
    if not id.startswith("#") or tx.history.matching(queue, id, newest=1):
        return id
    rows = tx.history.rows(tx.history.matching(queue, id.removeprefix("#"), newest=1))
    revision = rows[0].revision if rows else None
    return id if revision is None else tx.schedules.definition(revision).target_named(id)


def _read(context: AppContext, seqs: list[int]) -> Iterator[Firing]:
    for start in range(0, len(seqs), _PAGE):
        with context.store.peek() as tx:
            rows = tx.history.rows(seqs[start : start + _PAGE]) if tx else []
        yield from map(Firing.of, rows)


def _parse_status(text: str) -> Status:
    try:
        return Status(str(text).lower())
    except ValueError:
        advice = did_you_mean(str(text), Status) or f"The statuses are {', '.join(Status)}."
        raise UsageError(f"{text!r} is not a status. {advice}") from None


def find_firing(tx: Transaction | None, id: str) -> FiringRow:
    if not isinstance(id, str):
        raise UsageError(f"a firing is given by its id, which is text, not by {type(id).__name__}")
    key = parse_firing_id(id)
    if not (row := tx and key and tx.history.find(key)):
        raise UsageError(
            f"there is no firing {id!r}. `duetime firings list` shows ids; old history is pruned."
        )
    return row


def retry(context: AppContext, id: str, actor: str) -> Firing:
    """Give a dead or failed firing a fresh set of attempts, or cut short a wait for a retry."""

    def revive(tx: Transaction, row: FiringRow) -> None:
        if not tx.firings.revive([row.seq]) and not tx.firings.hasten(row.seq):
            raise UsageError(
                f"{id} is {row.state.status}. Only a dead or failed firing, or one that awaits"
                " another attempt, can be retried."
            )

    return _change(context, id, revive, "retried", actor)


def retry_dead(context: AppContext, schedule: str, actor: str, *, target: object = None) -> int:
    """Retry all of a schedule's dead letters. "timer:NAME" stands for a use case's timers."""
    seqs = _matching(context, schedule, target, Status.DEAD)
    # Dead timers may share a key, which only one unfinished timer can hold.
    step = 1 if is_timer_queue(schedule) else _PAGE
    revived = 0
    for start in range(0, len(seqs), _PAGE):
        page = seqs[start : start + _PAGE]
        with context.store.transaction() as tx:
            count = sum(tx.firings.revive(page[i : i + step]) for i in range(0, len(page), step))
            detail = f"{counted(count, 'dead letter')} of {schedule}"
            tx.ledger.record([Entry("retried", schedule_of(schedule), detail, actor, total=count)])
        revived += count
    context.nudge()
    return revived


def cancel(context: AppContext, id: str, actor: str) -> Firing:
    """Cancel a pending firing or a dead letter, or ask a running one to stop."""

    def end(tx: Transaction, row: FiringRow) -> None:
        if tx.firings.cancel(row.seq, actor) is None:
            status = find_firing(tx, id).state.status  # It may have ended since `row` was read.
            raise UsageError(f"{id} is already {status}, so there is nothing to cancel")

    return _change(context, id, end, "cancelled", actor)


def _change(
    context: AppContext,
    id: str,
    write: Callable[[Transaction, FiringRow], None],
    kind: Literal["retried", "cancelled"],
    actor: str,
) -> Firing:
    """Write to one firing, and enter that in the ledger. Returns the firing as it then is."""
    with context.store.peek() as tx:
        find_firing(tx, id)  # First, so that a mistyped id creates no database.
    with context.store.transaction() as tx:
        row = find_firing(tx, id)
        write(tx, row)
        tx.ledger.record([Entry(kind, row.schedule, id, actor, row.instant, row.instant, 1)])
        firing = Firing.of(find_firing(tx, id))
    context.nudge()
    return firing
