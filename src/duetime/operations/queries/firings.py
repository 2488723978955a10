"""Finding firings."""

from collections.abc import Iterator

from duetime.errors import Advice, UsageError, did_you_mean
from duetime.model.identity import parse_firing_id
from duetime.model.target import target_id
from duetime.operations.context import AppContext
from duetime.operations.names import queues_of
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.store.reports.history import Filter, FiringRow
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
    return _read(context, matching_rows(context, wanted, newest_first=newest_first, limit=limit))


def latest_firings(context: AppContext, wanted: Filter, count: int) -> list[Firing]:
    """A quick look at recent ones, however long the history. The newest comes first."""
    with context.store.peek() as tx:
        seqs = tx.history.latest(_as_stored(context, tx, wanted), count) if tx else []
    return list(_read(context, seqs))


def matching_rows(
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
