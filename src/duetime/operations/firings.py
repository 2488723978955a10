"""Finding firings, retrying them and cancelling them."""

from collections.abc import Callable, Iterator
from typing import Literal

from duetime.errors import UsageError, did_you_mean
from duetime.model.identity import is_timer_lane, parse_firing_id, schedule_of
from duetime.model.target import target_id
from duetime.operations.records import Firing
from duetime.operations.site import Site
from duetime.plurals import counted
from duetime.status import Status
from duetime.store.history import FiringRow
from duetime.store.ledger import Entry
from duetime.store.transaction import Transaction

_PAGE = 1_000


def list_firings(
    site: Site,
    schedule: str | None = None,
    target: object = None,
    status: str | None = None,
    *,
    newest: int | None = None,
) -> Iterator[Firing]:
    """All that match, by instant; or the `newest` few, newest first. Creates no database."""
    wanted = _parse_status(status) if status is not None else None
    return _read(site, _matching(site, schedule, target, wanted, newest))


def _matching(
    site: Site, lane: str | None, target: object, status: Status | None, newest: int | None = None
) -> list[int]:
    id = None if target is None else target_id(target)
    with site.store.peek() as tx:
        if tx is None:
            return []
        whose = id and _as_stored(tx, lane, id)
        return tx.history.matching(lane, whose, status, newest=newest)


def _as_stored(tx: Transaction, lane: str | None, id: str) -> str:
    """Object 12 may be written #12, but a tenant's id may really begin so. The firings tell."""
    if not id.startswith("#") or tx.history.matching(lane, id, newest=1):
        return id
    rows = tx.history.rows(tx.history.matching(lane, id.removeprefix("#"), newest=1))
    revision = rows[0].revision if rows else None
    return id if revision is None else tx.schedules.definition(revision).target_named(id)


def _read(site: Site, seqs: list[int]) -> Iterator[Firing]:
    for start in range(0, len(seqs), _PAGE):
        with site.store.peek() as tx:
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


def retry(site: Site, id: str, actor: str) -> Firing:
    """Give a dead or failed firing a fresh set of attempts, or cut short a wait for a retry."""

    def revive(tx: Transaction, row: FiringRow) -> None:
        if not tx.firings.revive([row.seq]) and not tx.firings.hasten(row.seq):
            raise UsageError(
                f"{id} is {row.state.status}. Only a dead or failed firing, or one that awaits"
                " another attempt, can be retried."
            )

    return _change(site, id, revive, "retried", actor)


def retry_dead(site: Site, schedule: str, actor: str, *, target: object = None) -> int:
    """Retry all of a schedule's dead letters. "timer:NAME" stands for a use case's timers."""
    seqs = _matching(site, schedule, target, Status.DEAD)
    # Dead timers may share a key, which only one unfinished timer can hold.
    step = 1 if is_timer_lane(schedule) else _PAGE
    revived = 0
    for start in range(0, len(seqs), _PAGE):
        page = seqs[start : start + _PAGE]
        with site.store.transaction() as tx:
            count = sum(tx.firings.revive(page[i : i + step]) for i in range(0, len(page), step))
            detail = f"{counted(count, 'dead letter')} of {schedule}"
            tx.ledger.record([Entry("retried", schedule_of(schedule), detail, actor, total=count)])
        revived += count
    site.nudge()
    return revived


def cancel(site: Site, id: str, actor: str) -> Firing:
    """Cancel a pending firing or a dead letter, or ask a running one to stop."""

    def end(tx: Transaction, row: FiringRow) -> None:
        if tx.firings.cancel(row.seq, actor) is None:
            status = find_firing(tx, id).state.status  # It may have ended since `row` was read.
            raise UsageError(f"{id} is already {status}, so there is nothing to cancel")

    return _change(site, id, end, "cancelled", actor)


def _change(
    site: Site,
    id: str,
    write: Callable[[Transaction, FiringRow], None],
    kind: Literal["retried", "cancelled"],
    actor: str,
) -> Firing:
    """Write to one firing, and enter that in the ledger. Returns the firing as it then is."""
    with site.store.peek() as tx:
        find_firing(tx, id)  # First, so that a mistyped id creates no database.
    with site.store.transaction() as tx:
        row = find_firing(tx, id)
        write(tx, row)
        tx.ledger.record([Entry(kind, row.schedule, id, actor, row.instant, row.instant, 1)])
        firing = Firing.of(find_firing(tx, id))
    site.nudge()
    return firing
