"""Recurrences a page at a time, and one in full. Nothing here slows as there come to be more."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

from duetime.errors import UsageError
from duetime.model.recurrence import Mode, Unreadable, paused_since
from duetime.operations.context import AppContext
from duetime.operations.queries import recurrences
from duetime.operations.queries.coming import Coming
from duetime.operations.queries.paging import Page
from duetime.operations.records import Firing, optional_datetime
from duetime.operations.recurrence import Recurrence
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.transaction import Transaction
from duetime.times import format_time

_PAGE_SIZE = 30
_COMING = 5
_LATEST = 10
_SAMPLE = 500
_LAST_CHARACTER = "\U0010ffff"

_State = Literal["on", "paused", "ended", "unreadable"]


@dataclass(frozen=True, slots=True, kw_only=True)
class RecurrenceView(Recurrence):
    description: str | None
    """None if it cannot be read here."""
    own_zone: str | None
    """That of a rule's TZID. It wins over `tz`, and the description names it."""
    state: _State
    paused_at: datetime | None
    paused_by: str | None

    @property
    def zone(self) -> str:
        return self.own_zone or str(self.tz)


@dataclass(frozen=True, slots=True)
class RecurrenceDetails:
    recurrence: RecurrenceView
    coming: Coming
    """Whether or not it is paused."""
    firings: list[Firing]
    """Newest first."""


def search(
    context: AppContext,
    tx: Transaction | None,
    name: str | None,
    prefix: str = "",
    owner: str | None = None,
    after: str | None = None,
    size: int = _PAGE_SIZE,
) -> Page[RecurrenceView]:
    """Those whose keys begin with `prefix`, by schedule and then by key."""
    if tx is None:
        return Page()
    views: list[RecurrenceView] = []
    sets = _sets(context, tx, name)
    remaining = _from_the_cursor(sets, after)
    previous = after and _cursor_before(tx, [*sets.values()], remaining[0][1:], prefix, owner, size)
    for listed_as, recurrence_set, start in remaining:
        room = size - len(views)
        rows = RecurrenceQueries(tx.session).page(
            recurrence_set.id, room + 1, owner, max(prefix, start)
        )
        rows = [row for row in rows if row.key.startswith(prefix)]
        views += _views(tx, listed_as, recurrence_set, rows[:room])
        if rows[room:]:
            return Page(views, f"{recurrence_set.id}:{rows[room].key}", previous)
    return Page(views, None, previous)


def details(
    context: AppContext,
    tx: Transaction | None,
    name: str,
    key: str,
    after: int | None = None,
    count: int = _COMING,
) -> RecurrenceDetails:
    """With that many instants to come. Raises UsageError if it was never put, or was removed."""
    recurrence_set = recurrences.set_of(context, tx, name) if tx else None
    if not (tx and recurrence_set and (row := tx.recurrences.get(recurrence_set.id, key))):
        raise recurrences.no_such_recurrence(name, key)
    if row.mode is Mode.REMOVED:
        raise UsageError(
            f"The recurrence {key!r} of {name} was removed at {format_time(row.since)}"
            f" by {row.actor}."
        )
    [view] = _views(tx, name, recurrence_set, [row])
    if view.description is None:
        return RecurrenceDetails(view, Coming([], []), [view.last] if view.last else [])
    after = max(tx.now, row.through, row.since) if after is None else after
    firings = map(Firing.of, recurrences.latest_firings(tx, recurrence_set, row, _LATEST))
    return RecurrenceDetails(view, recurrences.coming_of(row, after, count), list(firings))


def estimate(context: AppContext, tx: Transaction | None, name: str) -> int:
    """How many are not paused, to two figures, judging by a sample."""
    if not (tx and (recurrence_set := recurrences.set_of(context, tx, name))):
        return 0
    total = sum(
        count for *_, count in RecurrenceQueries(tx.session).census(recurrence_set.id, _SAMPLE)
    )
    return round(total, 2 - len(str(total)))


def _sets(context: AppContext, tx: Transaction, name: str | None) -> dict[str, RecurrenceSet]:
    """By the names that the source gives their schedules, which may be ahead of a rename."""
    if name is not None:
        only = recurrences.set_of(context, tx, name)
        return {name: only} if only else {}
    model = context.model
    stored_as = tx.renames.resolve(model.with_recurrences(), model.schedules)
    listed_as = {stored: declared for declared, stored in stored_as.items()}
    return {
        listed_as.get(recurrence_set.schedule, recurrence_set.schedule): recurrence_set
        for recurrence_set in tx.recurrence_sets.all()
    }


def _from_the_cursor(
    sets: dict[str, RecurrenceSet], cursor: str | None
) -> list[tuple[str, RecurrenceSet, str]]:
    """Each set that is still to be read, with the key to start from."""
    whole = [(name, recurrence_set, "") for name, recurrence_set in sets.items()]
    if cursor is None:
        return whole
    id, _, start = cursor.partition(":")
    for place, (name, recurrence_set, _) in enumerate(whole):
        if str(recurrence_set.id) == id:
            return [(name, recurrence_set, start), *whole[place + 1 :]]
    raise UsageError("after must be what the previous page gave. Leave it out for the first page.")


def _cursor_before(
    tx: Transaction,
    sets: list[RecurrenceSet],
    start: tuple[RecurrenceSet, str],
    prefix: str,
    owner: str | None,
    size: int,
) -> str | None:
    """Of the page before the one that has this start. None if that is the first."""
    (last, end), cursors = start, list[str]()
    reads = RecurrenceQueries(tx.session)
    for each in reversed(sets[: sets.index(last) + 1]):
        keys = reads.keys_before(each.id, end, size + 1 - len(cursors), owner)
        cursors += (f"{each.id}:{key}" for key in keys if key.startswith(prefix))
        if len(cursors) > size:
            return cursors[size - 1]
        end = prefix + _LAST_CHARACTER
    return None


def _views(
    tx: Transaction, name: str, recurrence_set: RecurrenceSet, rows: Sequence[RecurrenceRow]
) -> Iterator[RecurrenceView]:
    for row, record in zip(rows, recurrences.records(tx, name, recurrence_set, rows), strict=True):
        description, paused_at = None, row.since if record.paused else None
        own_zone = None
        with suppress(*Unreadable):
            paused_at = paused_since(row.versions)
            rule = row.version.rule
            description, own_zone = rule.describe(), rule.own_zone
        state: _State = "on" if record.next_at else "ended"
        if row.is_unreadable or description is None:
            state = "unreadable"
        elif record.paused:
            state = "paused"
        yield RecurrenceView(
            **{field.name: getattr(record, field.name) for field in fields(record)},
            description=description,
            own_zone=own_zone.name if own_zone else None,
            state=state,
            paused_at=optional_datetime(paused_at),
            paused_by=row.actor if record.paused else None,
        )
