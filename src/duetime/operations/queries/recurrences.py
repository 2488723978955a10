"""Reading recurrences. What each call costs does not depend on how many there are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from duetime.cadence import load_zone
from duetime.cadence.business.holidays import Holidays
from duetime.errors import UsageError
from duetime.model.declared import unknown_schedule
from duetime.model.identity import extra_key, occurrence_key_of
from duetime.model.recurrence import DaysOff, Mode, Span, Unreadable, Version, coming, spans
from duetime.model.schedule import Schedule
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries.coming import Coming
from duetime.operations.records import Firing, optional_datetime
from duetime.operations.recurrence import Recurrence
from duetime.store.reports.history import FiringRow
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.transaction import Transaction
from duetime.times import EARLIEST, parse_time
from duetime.work.payloads import decode_payload

_PAGE = 1_000


def schedule_with_recurrences(
    context: AppContext, name: str, *, or_stranded: bool = False
) -> Schedule:
    """As declared here or else, for a process that only makes recurrences, as it is stored.

    `or_stranded` admits one that had recurrences before it was given a cadence of its own.
    """
    try:
        schedule = context.usable_model.schedule(name)
    except UsageError:
        schedule = _stored_schedule(context, name)
    if not schedule.is_per_recurrence and not (or_stranded and _has_some(context, schedule.name)):
        raise UsageError(
            f"{schedule.name} has a cadence of its own, so it takes no recurrences."
            " Declare a schedule with scope per_recurrence."
        )
    return schedule


def _has_some(context: AppContext, name: str) -> bool:
    with context.store.peek() as tx:
        return bool(tx and set_of(context, tx, name))


def _stored_schedule(context: AppContext, name: str) -> Schedule:
    with context.store.peek() as tx:
        if tx and (found := tx.schedules.latest_definition(stored_name(context, tx, name))):
            return found
        stored = [row.name for row in tx.schedules.all()] if tx else []
    raise unknown_schedule(name, [*context.usable_model.schedules, *stored])


def set_of(context: AppContext, tx: Transaction, name: str) -> RecurrenceSet | None:
    return tx.recurrence_sets.get(stored_name(context, tx, name))


def row_of(tx: Transaction, recurrence_set: RecurrenceSet | None, key: str) -> RecurrenceRow | None:
    """None if it has been removed, too."""
    row = recurrence_set and tx.recurrences.get(recurrence_set.id, key)
    return row if row and row.mode is not Mode.REMOVED else None


def no_such_recurrence(name: str, key: str) -> UsageError:
    return UsageError(f"{name} has no recurrence {key!r}: it was never put, or was removed")


def get(context: AppContext, name: str, key: str) -> Recurrence | None:
    with context.store.peek() as tx:
        recurrence_set = set_of(context, tx, name) if tx else None
        if tx and recurrence_set and (row := row_of(tx, recurrence_set, key)):
            return records(tx, name, recurrence_set, [row])[0]
    return None


def listing(context: AppContext, name: str | None, owner: str | None) -> Iterator[Recurrence]:
    """It holds no transaction between pages."""
    with context.store.peek() as tx:
        sets = tx.recurrence_sets.all() if tx else []
        wanted = name and stored_name(context, tx, name)
    for recurrence_set in (each for each in sets if wanted in (None, each.schedule)):
        start: str | None = ""
        while start is not None:
            with context.store.read() as tx:
                rows = RecurrenceQueries(tx.session).page(
                    recurrence_set.id, _PAGE + 1, owner, start
                )
                page = records(tx, name or recurrence_set.schedule, recurrence_set, rows[:_PAGE])
            start = rows[_PAGE].key if rows[_PAGE:] else None
            yield from page


def instants_of(context: AppContext, name: str, key: str, after: int) -> Iterator[int]:
    """Whether or not it is paused."""
    with context.store.peek() as tx:
        row = tx and row_of(tx, set_of(context, tx, name), key)
    if not row:
        raise no_such_recurrence(name, key)
    return coming(reaching_back(row.versions), after)


def coming_of(row: RecurrenceRow, after: int, count: int) -> Coming:
    """Whether or not it is paused. Its present version must be readable."""
    *_, present = spans(versions := reaching_back(row.versions))
    return Coming.of(coming(versions, after), count, present.rule or row.version.rule, present.zone)


def reaching_back(versions: Sequence[Version]) -> list[Version]:
    """With the first in force for all earlier time, to say what would have been an instant."""
    return [replace(versions[0], since=EARLIEST), *versions[1:]]


def records(
    tx: Transaction, name: str, recurrence_set: RecurrenceSet, rows: Sequence[RecurrenceRow]
) -> list[Recurrence]:
    wanted = [(row.last_key, row.hash, row.key) for row in rows if row.last_key is not None]
    found = RecurrenceQueries(tx.session).firings(recurrence_set.schedule, wanted) if wanted else []
    last = {firing.target: Firing.of(firing) for firing in found}
    return [
        Recurrence(
            row.key,
            row.cadence,
            row.zone,
            decode_payload(row.input) if row.input else None,
            row.owner,
            **_days_off(row.holidays),
            schedule=name,
            paused=row.mode is Mode.PAUSED,
            next_at=optional_datetime(_next_at(row, tx.now)),
            last=last.get(row.key),
        )
        for row in rows
    ]


def latest_firings(
    tx: Transaction, recurrence_set: RecurrenceSet, row: RecurrenceRow, count: int
) -> list[FiringRow]:
    """Newest first. No index is by target, so it asks for the firing of each past instant."""
    keys = {*islice(_past_keys(row.versions, tx.now), count), *filter(None, [row.last_key])}
    if row.requested_through is not None:  # No instant of the cadence leads to an extra firing.
        keys.add(extra_key(row.requested_through))
    wanted = [(key, row.hash, row.key) for key in keys]
    found = RecurrenceQueries(tx.session).firings(recurrence_set.schedule, wanted)
    return sorted(found, key=lambda firing: firing.instant, reverse=True)[:count]


def holiday_remarks(tx: Transaction, queue: str, firings: Sequence[Firing]) -> dict[str, str]:
    """By id, what a holiday did to the instants of these firings of recurrences."""
    if not (firings and (recurrence_set := tx.recurrence_sets.get(queue))):
        return {}
    rows = tx.recurrences.find(recurrence_set.id, {each.target or "" for each in firings})
    remarks = {}
    for row in rows:
        with suppress(*Unreadable):
            past = spans(reaching_back(row.versions))
            for firing in (each for each in firings if each.target == row.key):
                span = span_with_instant(past, at := parse_time(firing.at))
                if span and span.rule and (remark := span.rule.remark(at, span.zone)):
                    remarks[firing.id] = remark
    return remarks


def span_with_instant(among: Iterable[Span], at: int) -> Span | None:
    return next((span for span in among if any(span.within(at - 1, at).instants())), None)


def _days_off(stored: str | None) -> dict[str, Any]:
    if not stored:
        return {}
    given, on_holiday = astuple(msgspec.json.decode(stored, type=DaysOff))
    holidays = given["code"] if given.keys() == {"code"} else Holidays(**given)
    return {"holidays": holidays, "on_holiday": on_holiday}


def _past_keys(versions: Sequence[Version], now: int) -> Iterator[int]:
    for after, through, zone, rule, place in reversed(spans(reaching_back(versions), through=now)):
        before = through + 1
        while rule and versions[place].mode is not Mode.PAUSED:
            if (before := rule.before(before, zone) or after) <= after:
                break
            yield occurrence_key_of(rule, before, zone)


def _next_at(row: RecurrenceRow, now: int) -> int | None:
    if row.mode is Mode.ON:
        with suppress(*Unreadable):
            rule, zone = row.version.rule, load_zone(row.zone)
            instants = coming(row.versions, max(now, row.through, row.since))
            # By hand, or in another zone, that occurrence may have had its firing.
            return next(
                (t for t in instants if occurrence_key_of(rule, t, zone) != row.last_key), None
            )
    return None
