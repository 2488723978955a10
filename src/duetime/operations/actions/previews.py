"""What an action would do, for its confirmation. Nothing here writes, or reads without bound."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice

from duetime.errors import UsageError
from duetime.model.identity import FiringKey, is_extra, occurrence_key_of
from duetime.model.planning import instants
from duetime.model.recurrence import Mode, Version, paused_since, spans
from duetime.model.schedule import Schedule
from duetime.model.spread import PLACES
from duetime.operations.actions import requests
from duetime.operations.actions.by_hand import refusals
from duetime.operations.actions.control import with_followers
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries.firings import find_firing
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.queries.recurrences import row_of, set_of
from duetime.operations.records import Firing
from duetime.store.reports.queues import QueuePages
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.tables.occurrences import Extent
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.tables.targets import Audience, TargetRow
from duetime.store.transaction import Transaction
from duetime.times import to_datetime

_INSTANTS_WALKED = 5_000
"""In all, over a schedule's zones or its recurrences."""
_RECURRENCES_READ = 200


@dataclass(frozen=True, slots=True)
class Count:
    number: int
    is_estimate: bool = False
    is_cut_short: bool = False

    def __str__(self) -> str:
        if self.is_estimate:
            return f"about {round(self.number, 2 - len(str(self.number))):,}"
        return f"{'at least ' if self.is_cut_short else ''}{self.number:,}"


@dataclass(frozen=True, slots=True)
class InstantPreview:
    first: datetime
    last: datetime
    """Under `tz target`, each zone has an instant of its own."""
    targets: Count | None
    """None unless it fans out."""
    taken_by: Firing | None = None
    has_begun: bool = False
    """Whether some targets of a fan-out already have that firing."""


@dataclass(frozen=True, slots=True)
class FirePreview:
    target_kind: str
    extra: InstantPreview | None = None
    of_cadence: InstantPreview | None = None
    problem: UsageError | None = None
    """Why one of them is missing."""


@dataclass(frozen=True, slots=True)
class ResumePreview:
    held: Count
    unit: str = "instant"
    fewest: int | None = None
    """Set if some zones hold fewer than others."""
    targets: Count | None = None
    target_kind: str = "target"
    followers: tuple[str, ...] = ()


def fire(
    context: AppContext,
    tx: Transaction | None,
    schedule: Schedule,
    *,
    at: int | None,
    target: str | None,
    now: int,
) -> FirePreview:
    kind, only = schedule.target_kind, None
    try:
        if tx:
            stored = schedule.known_as(stored_name(context, tx, schedule.name))
            schedule, only = requests.for_target(tx, stored, target)
        elif schedule.is_per_recurrence or target:
            only = requests.find_target(None, schedule, target or "")
    except UsageError as error:
        return FirePreview(kind, problem=error)
    group = None if only else schedule.group
    everyone = _count_targets(tx, [Audience(group, None, now, True)]) if group else None
    extra = InstantPreview(to_datetime(now), to_datetime(now), everyone)
    try:
        return FirePreview(kind, extra, _of_cadence(tx, schedule, only, at, now))
    except UsageError as error:
        return FirePreview(kind, extra, problem=error)


def _of_cadence(
    tx: Transaction | None, schedule: Schedule, only: TargetRow | None, at: int | None, now: int
) -> InstantPreview:
    names = requests.zones_of(tx, schedule, only) if tx else []
    zones = [schedule.zone_for(name) for name in names] or [schedule.zone_for(None)]
    chosen = requests.instants_asked_for(schedule.rule, zones, at, now)
    if not chosen:
        raise refusals.no_such_instant(schedule, at, zones[0])
    first, last = min(chosen.values()), max(chosen.values())
    times = to_datetime(first), to_datetime(last)
    keys = [occurrence_key_of(schedule.rule, instant, zone) for zone, instant in chosen.items()]
    if only or not schedule.group:
        key = FiringKey(schedule.name, keys[0], only.id if only else "")
        row = tx.history.find(key) if tx else None
        return InstantPreview(*times, None, taken_by=Firing.of(row) if row else None)
    audiences = [Audience(schedule.group, None, last, True)]
    if len(chosen) < len(zones):
        audiences = [Audience(schedule.group, z.name, each, True) for z, each in chosen.items()]
    has_begun = bool(tx and tx.occurrences.find(schedule.name, keys))
    return InstantPreview(*times, _count_targets(tx, audiences), has_begun=has_begun)


def _count_targets(tx: Transaction | None, audiences: list[Audience]) -> Count:
    """Hashes are even, so where the first thousand end tells how many there are."""
    if not tx:
        return Count(0)
    total, is_estimate, hashes = 0, False, range(PLACES)
    for audience in audiences:
        if (nth := tx.targets.nth_hash(audience, hashes, MOST_COUNTED)) is None:
            total += tx.targets.count_among(audience, hashes)
        else:
            total, is_estimate = total + MOST_COUNTED * PLACES // max(1, nth), True
    return Count(total, is_estimate)


def resume(context: AppContext, tx: Transaction, name: str) -> ResumePreview | None:
    """What a catch-up would run, and the other choice would drop. None if it is not paused."""
    row = tx.schedules.get(stored_name(context, tx, name))
    if not row or row.paused_at is None:
        return None
    followers = tuple(sorted(with_followers(tx, row.name) - {row.name}))
    if not (schedule := row.in_force):
        return ResumePreview(Count(0))
    if schedule.after:
        held = QueuePages(tx.session).count_released_since(row.name, row.paused_at, MOST_COUNTED)
        return ResumePreview(_counted(held, MOST_COUNTED), "firing", followers=followers)
    if schedule.is_per_recurrence:
        return ResumePreview(_held_of_recurrences(tx, row.name, row.paused_at))
    group = schedule.group
    by_zone = list(_held_by_zone(tx, row, row.paused_at)) or [0]
    return ResumePreview(
        _counted(max(by_zone), MOST_COUNTED),
        fewest=min(by_zone) if min(by_zone) < max(by_zone) < MOST_COUNTED else None,
        targets=_count_targets(tx, [Audience(group, None, tx.now, False)]) if group else None,
        target_kind=schedule.target_kind,
        followers=followers,
    )


def _held_by_zone(tx: Transaction, row: ScheduleRow, since: int) -> Iterator[int]:
    """Zones differ little, so those that are reached stand for the rest."""
    terms = list(tx.schedules.timeline(row, since).terms_within(since, tx.now))
    walked = 0
    for cursor in tx.cursors.of(row.name):
        found = [
            instants(t.schedule.rule, t.schedule.zone_for(cursor.zone), t.after, t.through)
            for t in terms
            if t.schedule.enabled and cursor.serves(t.schedule)
        ]
        if found and walked < _INSTANTS_WALKED:
            yield (count := _length(chain(*found), MOST_COUNTED))
            walked += count


def _held_of_recurrences(tx: Transaction, name: str, since: int) -> Count:
    if not (recurrence_set := tx.recurrence_sets.get(name)):
        return Count(0)
    rows = RecurrenceQueries(tx.session).page(recurrence_set.id, _RECURRENCES_READ)
    found = (_instants_while(Mode.ON, row.versions, since, tx.now) for row in rows)
    number = _length(chain.from_iterable(found), _INSTANTS_WALKED)
    return Count(number, is_cut_short=number == _INSTANTS_WALKED or len(rows) == _RECURRENCES_READ)


def resume_recurrence(
    context: AppContext, tx: Transaction, name: str, key: str
) -> ResumePreview | None:
    row = row_of(tx, set_of(context, tx, name), key)
    if not row or (since := paused_since(row.versions)) is None:
        return None
    held = _length(_instants_while(Mode.PAUSED, row.versions, since, tx.now), MOST_COUNTED)
    return ResumePreview(_counted(held, MOST_COUNTED))


def _instants_while(mode: Mode, versions: list[Version], after: int, through: int) -> Iterator[int]:
    for span in spans(versions, after, through):
        if versions[span.place].mode is mode:
            yield from span.instants()


def _length(items: Iterable[int], limit: int) -> int:
    return sum(1 for _ in islice(items, limit))


def _counted(number: int, limit: int) -> Count:
    return Count(number, is_cut_short=number >= limit)


def skipped_by_cancelling(tx: Transaction, id: str) -> list[str]:
    """The followers that wait for this firing to complete."""
    row = find_firing(tx, id)
    if not row.schedule:
        return []
    key = row.occurrence_key
    record = tx.occurrences.find(row.schedule, [key]).get(key)
    # One target's extra firing is no occurrence of the whole fan-out.
    is_whole = not (row.target and is_extra(key) and record and record.extent == Extent.SOME)
    return [
        follower.name
        for follower in tx.followers.of([row.schedule])
        if follower.schedule.after_outcome == "completed"
        and (follower.schedule.group or is_whole)
        and (not record or record.ended_at is None or record.ended_at >= follower.since)
        and not tx.history.find(
            FiringKey(follower.name, key, row.target if follower.schedule.group else "")
        )
    ]
