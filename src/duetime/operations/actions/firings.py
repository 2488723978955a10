"""Finding firings, retrying them and cancelling them."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Literal

from duetime.errors import Advice, UsageError, did_you_mean
from duetime.model.identity import is_timer_queue, parse_firing_id, schedule_of
from duetime.model.target import target_id
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.actions.control import require_known
from duetime.operations.context import AppContext
from duetime.operations.names import queues_of
from duetime.operations.records import Firing
from duetime.plurals import counted
from duetime.status import Status
from duetime.store.reports.history import Filter, FiringRow
from duetime.store.tables.ledger import Entry
from duetime.store.transaction import Transaction

_PAGE = 1_000


def filter_of(
    queue: str | None = None,
    target: object = None,
    status: str | None = None,
    key: object = None,
    since: int | None = None,
    until: int | None = None,
) -> Filter:
    return Filter(
        queue,
        None if target is None else target_id(target),
        None if status is None else _parse_status(status),
        None if key is None else target_id(key, "a timer's key"),
        since,
        until,
    )


def list_firings(
    context: AppContext, wanted: Filter, *, newest_first: bool = False, limit: int | None = None
) -> Iterator[Firing]:
    """By instant. Creates no database."""
    if limit is not None and (type(limit) is not int or limit < 0):
        raise UsageError(f"limit must be a whole number, 0 or more, and not {limit!r:.50}")
    return _read(context, _matching(context, wanted, newest_first=newest_first, limit=limit))


def latest_firings(context: AppContext, wanted: Filter, count: int) -> list[Firing]:
    """A quick look at recent ones, however long the history. The newest comes first."""
    with context.store.peek() as tx:
        seqs = tx.history.latest(_as_stored(context, tx, wanted), count) if tx else []
    return list(_read(context, seqs))


def _matching(
    context: AppContext, wanted: Filter, *, newest_first: bool = False, limit: int | None = None
) -> list[int]:
    with context.store.peek() as tx:
        if tx is None:
            return []
        wanted = _as_stored(context, tx, wanted)
        return tx.history.matching(wanted, newest_first=newest_first, limit=limit)


def _as_stored(context: AppContext, tx: Transaction, wanted: Filter) -> Filter:
    if wanted.queue:
        queue, *others = queues_of(context, tx, wanted.queue)
        wanted = wanted._replace(queue=queue, other_queues=tuple(others))
    return _with_stored_target(tx, wanted)


def _with_stored_target(tx: Transaction, wanted: Filter) -> Filter:
    """Object 12 may be written #12, but a tenant's id may really begin so. The firings tell."""
    queue, id = wanted.queue, wanted.target
    if not id or not id.startswith("#") or tx.history.latest(Filter(queue, id), 1):
        return wanted
    rows = tx.history.rows(tx.history.latest(Filter(queue, id.removeprefix("#")), 1))
    if not rows or rows[0].revision is None:
        return wanted
    return wanted._replace(target=tx.schedules.definition(rows[0].revision).target_named(id))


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


def get_firing(context: AppContext, id: str) -> Firing | None:
    with context.store.peek() as tx:
        row = _look_up(tx, id)
    return Firing.of(row) if row else None


def _look_up(tx: Transaction | None, id: str) -> FiringRow | None:
    if not isinstance(id, str):
        raise UsageError(f"a firing is given by its id, which is text, not by {type(id).__name__}")
    key = parse_firing_id(id)
    return tx.history.find(key) if tx and key else None


def find_firing(tx: Transaction | None, id: str) -> FiringRow:
    if not (row := _look_up(tx, id)):
        raise UsageError(
            f"there is no firing {id!r}. "
            + Advice("app.firings()", cli="`duetime firings list`", page="Each schedule's page")
            + " shows ids; old history is pruned."
        )
    return row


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
    seqs = sorted(_matching(context, filter_of(schedule, target, Status.DEAD)))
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
