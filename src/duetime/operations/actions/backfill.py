"""Queueing a past range of a schedule's instants, for runners to run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from duetime.cadence import Zone
from duetime.errors import Advice, UsageError
from duetime.model.identity import Origin, occurrence_key_of
from duetime.model.planning import Occurrence, instants
from duetime.model.recurrence import Mode
from duetime.model.schedule import Schedule
from duetime.operations.actions import requests
from duetime.operations.context import AppContext
from duetime.plurals import counted
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import Entry
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.transaction import Transaction
from duetime.times import format_time

_T = TypeVar("_T")

_MOST_INSTANTS = 100_000
_MOST_RECURRENCES = 100_000
_AT_ONCE = 5_000


class Backfilled(NamedTuple):
    instants: int
    """In the range, counted once for each zone of a fan-out."""
    queued: int
    """Those that had no firing yet. A whole fan-out is sorted out as it expands."""
    through: int
    summary: str = ""
    """What was queued, such as "2 instants in each of 3 zones"."""
    how_to_add_targets: str = ""
    """Set when the cadence is read in its targets' zones, and there is no target."""


class _Request(NamedTuple):
    schedule: Schedule
    revision: int
    start: int
    end: int
    actor: str
    force: bool
    is_counted: bool
    """Whether its occurrences have records."""

    def occurrences(self, schedule: Schedule, zone: Zone) -> Iterator[Occurrence]:
        for instant in instants(schedule.rule, zone, self.start - 1, self.end):
            key = occurrence_key_of(schedule.rule, instant, zone)
            yield Occurrence(schedule, self.revision, zone.name, instant, key, Origin.BACKFILLED)

    def admit(self, tx: Transaction, owed: list[Occurrence]) -> None:
        name, first = self.schedule.name, min(each.instant for each in owed)
        tx.schedules.lock([name])
        if not self.force and (warning := requests.pruned_warning(tx, name, first)):
            raise UsageError(warning)

    def insert(self, tx: Transaction, firings: list[NewFiring]) -> int:
        insert = tx.firings.insert_counted if self.is_counted else tx.firings.insert
        return sum(len(insert(firings[i : i + _AT_ONCE])) for i in range(0, len(firings), _AT_ONCE))

    def record(
        self, tx: Transaction, owed: list[Occurrence], queued: int, summary: str, whose: str | None
    ) -> Backfilled:
        detail = f"{summary} queued" + (f" for {whose}" if whose else "")
        span = min(each.instant for each in owed), max(each.instant for each in owed)
        tx.ledger.record(
            [Entry("backfilled", self.schedule.name, detail, self.actor, *span, queued)]
        )
        return Backfilled(len(owed), queued, self.end, summary)


def backfill(
    context: AppContext,
    name: str,
    start: int,
    end: int,
    actor: str,
    *,
    target: object = None,
    force: bool = False,
) -> Backfilled:
    """Both ends are inclusive. Instants still to come are left to the planner."""
    schedule = context.model.schedule(name)
    if end < start:
        raise UsageError(f"the range ends at {format_time(end)}, before it begins")
    requests.refresh_tenants(context, schedule, target)
    with context.store.transaction() as tx:
        if start > tx.now:
            raise UsageError(
                f"{format_time(start)} is still to come, and a backfill is of the past"
            )
        tx.formats.require_for([schedule])
        end, schedule = min(end, tx.now), requests.as_stored(tx, schedule)
        is_followed = name in context.model.upstreams or bool(tx.followers.of([schedule.name]))
        is_counted = schedule.fans_out or is_followed
        revision = requests.note_revision(tx, schedule)
        request = _Request(schedule, revision, start, end, actor, force, is_counted)
        queue = _of_recurrences if schedule.is_per_recurrence else _of_the_cadence
        backfilled = queue(tx, request, target)
    context.nudge()
    return backfilled


def _of_the_cadence(tx: Transaction, request: _Request, target: object) -> Backfilled:
    schedule, only = requests.for_target(tx, request.schedule, target)
    zones = [schedule.zone_for(zone) for zone in requests.zones_of(tx, schedule, only)]
    if schedule.group and not zones:
        how = requests.how_to_add_targets(schedule.group)
        return Backfilled(0, 0, request.end, how_to_add_targets=how)
    owed = _within_the_limit(each for z in zones for each in request.occurrences(schedule, z))
    if not owed:
        return Backfilled(0, 0, request.end)
    request.admit(tx, owed)
    if schedule.group and not only:
        tx.expansions.begin(owed)
        queued = len(owed)
    else:
        queued = request.insert(tx, [NewFiring.of(each, only) for each in owed])
    summary = _summary(queued, Counter(occurrence.zone for occurrence in owed))
    return request.record(tx, owed, queued, summary, only.id if only else None)


def _of_recurrences(tx: Transaction, request: _Request, target: object) -> Backfilled:
    """By today's cadences and inputs, as for any schedule."""
    schedule, name = request.schedule, request.schedule.name
    if key := None if target is None else schedule.target_named(target):
        rows = [requests.lock_recurrence(tx, name, key)]
    else:
        rows = _lock_unpaused(tx, name)
    targets = ((row, *requests.as_target(schedule, row)) for row in rows)
    wanted = _within_the_limit(
        (occurrence, row, target)
        for row, own, target in targets
        for occurrence in request.occurrences(own, own.zone_for(row.zone))
    )
    if not (owed := [occurrence for occurrence, _, _ in wanted]):
        return Backfilled(0, 0, request.end)
    request.admit(tx, owed)
    queued = request.insert(
        tx, [requests.with_payload(NewFiring.of(o, t), o, row) for o, row, t in wanted]
    )
    latest = {row.key: (row, occurrence) for occurrence, row, _ in wanted}
    tx.recurrences.save([requests.with_requested(*each) for each in latest.values()])
    summary = counted(queued, "instant") + (
        "" if key else f" of {counted(len(latest), 'recurrence')}"
    )
    return request.record(tx, owed, queued, summary, key)


def _lock_unpaused(tx: Transaction, name: str) -> list[RecurrenceRow]:
    if not (recurrence_set := tx.recurrence_sets.get(name)):
        return []
    keys = [
        row.key
        for row in RecurrenceQueries(tx.session).page(recurrence_set.id, _MOST_RECURRENCES + 1)
    ]
    if len(keys) > _MOST_RECURRENCES:
        raise UsageError(
            f"{name} has more than {_MOST_RECURRENCES:,} recurrences, so backfill them one by one: "
            + Advice("pass target=.", cli="add --target KEY.")
        )
    tx.recurrences.lock_bulk()
    rows = tx.recurrences.find(recurrence_set.id, keys, lock=True)
    return [row for row in rows if row.mode is Mode.ON and not row.is_unreadable]


def _within_the_limit(wanted: Iterable[_T]) -> list[_T]:
    owed = list(islice(wanted, _MOST_INSTANTS + 1))
    if len(owed) > _MOST_INSTANTS:
        raise UsageError(f"a backfill takes at most {_MOST_INSTANTS:,} instants. Split the range.")
    return owed


def _summary(queued: int, by_zone: Counter[str]) -> str:
    if len(by_zone) == 1:
        return counted(queued, "instant")
    fewest, most = min(by_zone.values()), max(by_zone.values())
    at_least = f"{fewest:,} to " if fewest < most else ""
    return f"{at_least}{counted(most, 'instant')} in each of {len(by_zone):,} zones"
