"""Deleting what is old in one window of rows, and keeping count of it."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence

from duetime.durations import HOUR
from duetime.engine.context import RunnerContext
from duetime.model.identity import WIDEST_ZONES, is_timer_queue, is_wall_time
from duetime.model.retention import Retention, Retentions
from duetime.model.spread import PLACES
from duetime.store.states import State
from duetime.store.tables.pruning import Cohort, Window
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.tables.setbacks import Setback
from duetime.store.tables.tallies import Pruned
from duetime.store.transaction import Transaction
from duetime.times import LATEST

INSTANTS_ALWAYS_KEPT = 3
ROWS_AT_ONCE = 5_000
_MANY = 1_000


def prune(context: RunnerContext, window: Window, now: int) -> Generator[None, None, int | None]:
    """Delete what was old by `now`, and yield after each transaction.

    Returns the soonest that the window can have more to delete, if it ever can.
    """
    with context.read() as tx:
        cohorts = tx.pruning.cohorts(window)
        own = tx.retention.own({cohort.queue for cohort in cohorts})
        retentions = Retentions(context.settings.retention, own)
        old, times = [], []
        for cohort in cohorts:
            if (expiry := _expiry(cohort, retentions.of(cohort.queue), now)) < now:
                old.append(cohort)
            else:
                times.append(expiry)
        kept = {name: tx.pruning.last_keys(name, INSTANTS_ALWAYS_KEPT) for name in _schedules(old)}
        doomed = [each for each in old if each.occurrence_key not in kept.get(each.queue, ())]
        if not doomed:
            return min([*times, *(_next_instant(tx, name, now) for name in kept)], default=None)
        scattered = [each for each in doomed if each.size >= _MANY and _is_scattered(tx, each)]
    for cohort in scattered:
        yield from _delete_by_hash(context, cohort, retentions, now)
    if others := [cohort for cohort in doomed if cohort not in scattered]:
        with context.transaction() as tx:
            _delete_within(tx, window, others, retentions, now)
        yield
    return now  # The next visit sees what is left.


def _expiry(cohort: Cohort, retention: Retention, now: int) -> int:
    """When the first of them will have been kept for long enough, at the soonest."""
    if cohort.state > State.PARKED:
        expiry = cohort.since + _kept_for(cohort, retention)
        if is_wall_time(cohort.occurrence_key):
            # A move west can reach a wall time again, and only its row stops a second firing.
            return max(expiry, cohort.instant + WIDEST_ZONES)
        return expiry
    # They cannot complete before they are ready, but can be cancelled at any time.
    return min(max(cohort.since, now) + retention.completed, now + retention.finished)


def _kept_for(cohort: Cohort, retention: Retention) -> int:
    return retention.completed if cohort.state is State.COMPLETED else retention.finished


def _schedules(cohorts: Sequence[Cohort]) -> set[str]:
    return {cohort.queue for cohort in cohorts if not is_timer_queue(cohort.queue)}


def _next_instant(tx: Transaction, schedule: str, now: int) -> int:
    """When a new instant may free one of the last few. One fired by hand comes unannounced."""
    coming = (cursor.wake_at for cursor in tx.cursors.of(schedule) if cursor.wake_at is not None)
    # The longer an instant has been overdue, the less likely it is to be planned soon.
    return now + min([HOUR, *(abs(wake_at - now) for wake_at in coming)])


def _is_scattered(tx: Transaction, cohort: Cohort) -> bool:
    row = tx.schedules.get(cohort.queue)
    return bool(row and row.in_force and row.in_force.scatter)


def _delete_within(
    tx: Transaction, window: Window, doomed: list[Cohort], retentions: Retentions, now: int
) -> None:
    by_age = defaultdict(list)
    for cohort in _lock_unneeded(tx, doomed):
        by_age[_kept_for(cohort, retentions.of(cohort.queue))].append(cohort)
    seqs = []
    for age, cohorts in by_age.items():
        seqs += tx.pruning.lock_old(window, cohorts, before=now - age)
    _delete(tx, doomed, seqs, retentions)


def _delete_by_hash(
    context: RunnerContext, cohort: Cohort, retentions: Retentions, now: int
) -> Iterator[None]:
    """Go through the whole fan-out, in the order of the unique index.

    A scattered one's rows lie in the order of their seconds, so a window of them has an entry on
    nearly every page of that index. Window by window, all those pages would be written each time.
    """
    low, before = 0, now - _kept_for(cohort, retentions.of(cohort.queue))
    while low < PLACES:
        with context.transaction() as tx:
            if not _lock_unneeded(tx, [cohort]):
                return
            hashes = tx.pruning.next_hashes(cohort, low, ROWS_AT_ONCE)
            _delete(tx, [cohort], tx.pruning.lock_old_by_hash(cohort, hashes, before), retentions)
        low = hashes.stop
        yield


def _lock_unneeded(tx: Transaction, old: list[Cohort]) -> list[Cohort]:
    """A firing is needed while it is all that stops its instant from being made again."""
    tx.pruning.lock()
    if not (schedules := _schedules(old)):
        return old
    tx.schedules.lock(schedules)
    rows = tx.schedules.named(schedules)
    planned = {name: _planned_through(tx, row) for name, row in rows.items()}
    expanding = tx.pruning.expanding(old)
    return [
        cohort
        for cohort in old
        if (cohort.queue in rows or is_timer_queue(cohort.queue))  # Or it awaits its new name.
        and cohort.instant <= planned.get(cohort.queue, LATEST)
        and (cohort.queue, cohort.occurrence_key) not in expanding
    ]


def _planned_through(tx: Transaction, row: ScheduleRow) -> int:
    schedule = row.in_force
    if schedule and schedule.is_per_recurrence:
        head = tx.recurrence_sets.heads([row.name]).get(row.name)
        return head.wake_at - schedule.stagger - 1 if head and head.wake_at else LATEST
    cursors = [cursor for cursor in tx.cursors.of(row.name) if schedule and cursor.serves(schedule)]
    return min((cursor.through for cursor in cursors), default=LATEST)


def _without_awaited(tx: Transaction, cohorts: list[Cohort], seqs: list[int]) -> list[int]:
    """One that is not counted yet stays, as does one fired by hand ahead of its upstream."""
    if not (seqs and (schedules := _schedules(cohorts))):
        return seqs
    for name in tx.uncounted.schedules_among(schedules):
        seqs = tx.uncounted.unlisted(name, {cohort.occurrence_key for cohort in cohorts}, seqs)
    if any(follower.name in schedules for follower in tx.followers.all()):
        ahead = set(tx.pruning.ahead_of_their_upstream(seqs))
        seqs = [seq for seq in seqs if seq not in ahead]
    return seqs


def _delete(
    tx: Transaction, cohorts: list[Cohort], seqs: list[int], retentions: Retentions
) -> None:
    if not (seqs := _without_awaited(tx, cohorts, seqs)):
        return
    deleted, by_queue = tx.pruning.delete(seqs), defaultdict(list)
    for each in deleted:
        pruned = Pruned(each.occurrence_key, each.instant, each.state, each.total)
        by_queue[each.queue].append(pruned)
    tallies, marks = tx.tallies.of(by_queue), {}
    for queue, tally in tallies.items():
        tally.retention = retentions.of(queue)
        tally.add(by_queue[queue], by_occurrence=not is_timer_queue(queue))
        if not is_timer_queue(queue):
            marks[queue] = max(pruned.instant for pruned in by_queue[queue])
    tx.tallies.save(tallies)
    tx.pruning.mark(marks)
    tx.setbacks.add(
        Setback(d.finished_at, d.setback, d.queue, d.total) for d in deleted if d.setback
    )
