"""What a follower gets of its upstream's endings: a firing, or a skipped one.

Each is made in the transaction that counts the upstream's, so no crash can lose or double it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from duetime.model.identity import (
    Origin,
    is_wall_time,
    time_in,
)
from duetime.model.schedule import Schedule
from duetime.status import Status
from duetime.store.reports.occurrences import OccurrenceQueries
from duetime.store.states import State
from duetime.store.tables.claims import Claim
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.followers import Follower
from duetime.store.tables.occurrences import KEPT, Extent, OccurrenceRow
from duetime.store.tables.uncounted import Group, NewList
from duetime.store.transaction import Transaction


class Release:
    """The followers of one upstream, within the transaction that counts its firings."""

    def __init__(self, tx: Transaction, upstream: str, followers: list[Follower]) -> None:
        self._tx, self._upstream, self._followers = tx, upstream, followers
        self.has_made_any = False

    def each_target(self, record: OccurrenceRow, ended: Group, was: State | None) -> None:
        """These have just ended. `was` is how they had ended before, if they were retried."""
        if not (followers := [f for f in self._followers if _is_released(f, record, ended, was)]):
            return
        found = self._tx.claims.by_seq(ended.seqs)
        rows = [row for row in found if row.occurrence_key == record.occurrence_key]
        for follower in followers:
            present = self._tx.targets.find(follower.schedule.group or "", (r.target for r in rows))
            firings = [self._after(follower, row) for row in rows if row.target in present]
            self._make(follower, firings, Counter([ended.state.status]), removed=0)

    def whole(self, record: OccurrenceRow, is_first_end: bool) -> None:
        """Nothing of the occurrence is unfinished."""
        for follower in self._followers:
            schedule, key = follower.schedule, record.occurrence_key
            is_strict = schedule.after_outcome == "completed"
            if not _follows(follower, record) or (is_strict and record.settled_at is None):
                continue
            if schedule.group:  # It now has all its firings, which one that follows it must know.
                note = NewList(follower.name, key, record.instant, extent=record.extent)
                self._tx.uncounted.add([note])
                self.has_made_any = True
            elif is_strict or is_first_end:
                instant, now = instant_of(schedule, record), self._tx.now
                origin = Origin.PLANNED if record.extent == Extent.PLANNED else Origin.REPLAYED
                times = instant, schedule.due_at(now, None), schedule.due_at(now, None)
                firing = NewFiring(
                    follower.name, key, 0, "", *times, origin, follower.revision, schedule.tz, None
                )
                self._make(follower, [firing], record.counts, record.removed)

    def _after(self, follower: Follower, row: Claim) -> NewFiring:
        due_at = follower.schedule.due_at(self._tx.now, row.target)
        return NewFiring(
            *(follower.name, row.occurrence_key, row.hash, row.target, row.instant, due_at, due_at),
            *(min(row.origin, Origin.REPLAYED), follower.revision, row.zone or "UTC", row.payload),
        )

    def _make(
        self, follower: Follower, firings: list[NewFiring], counts: Counter[Status], removed: int
    ) -> None:
        tx, schedule = self._tx, follower.schedule
        tx.schedules.lock(each.name for each in self._followers)  # At once, to keep the order.
        if not tx.followers.get(follower.name):  # It was retired while this waited for the lock.
            return
        skipped = None
        # A target that was removed owes nothing, and would have no firing had it gone sooner.
        others = counts - Counter({Status.COMPLETED: counts.total(), Status.SKIPPED: removed})
        if not schedule.enabled:
            skipped = "the schedule has `enabled false`"
        elif others and schedule.after_outcome == "completed":
            skipped = f"its upstream {self._upstream} {_ended_as(others, counts.total())}"
        made = tx.firings.insert_counted(firings, upstream=_encode(counts), skipped=skipped)
        self.has_made_any |= bool(made)


def take_up(tx: Transaction, follower: Follower, before: Schedule | None) -> None:
    """A revision has come into force. Give it what its upstream's endings will not."""
    upstream, schedule = follower.upstream, follower.schedule
    row = tx.schedules.get(upstream)
    if not (theirs := row and row.in_force):
        return
    if not theirs.group:  # Its firings are listed only while it has followers.
        tx.cursors.hold([upstream])
        tx.uncounted.add(
            NewList(upstream, key, instant, [seq], Extent.of_all(origin))
            for seq, key, instant, origin in tx.firings.unfinished(upstream)
            if not tx.uncounted.sizes(upstream, key)[1] and not tx.occurrences.find(upstream, [key])
        )
    elif theirs.follows_targets and not tx.targets.zones(theirs.group):
        tx.cursors.ensure([(upstream, "UTC")], tx.now)  # Or it would have no instants.
    was_strict = before and before.after and before.after_outcome == "completed"
    if was_strict and schedule.after_outcome == "finished":
        release = Release(tx, upstream, [follower])
        for record in tx.occurrences.held_by_dead_letters(upstream, follower.since, KEPT):
            dead = tx.firings.dead_of(upstream, record.occurrence_key)
            release.each_target(record, Group(State.DEAD, False, len(dead), dead), None)
            if record.ended_at is not None:
                release.whole(record, is_first_end=True)


def _is_released(
    follower: Follower, record: OccurrenceRow, ended: Group, was: State | None
) -> bool:
    """Whether these endings give it firings, target by target."""
    schedule = follower.schedule
    if not schedule.group:
        return False
    if schedule.after_outcome != "completed":
        return not was
    was_awaited = was is State.DEAD and _follows(follower, record)
    return ended.state is not State.DEAD and (not was or was_awaited)


def _follows(follower: Follower, record: OccurrenceRow) -> bool:
    return record.ended_at is None or record.ended_at >= follower.since


def _ended_as(others: Counter[Status], total: int) -> str:
    if total == 1:
        return f"ended as {next(iter(others))}"
    which = " and ".join(f"{count:,} {status}" for status, count in others.items())
    return f"ended with {which} of {total:,}"


def _encode(counts: Mapping[Status, int]) -> str:
    return msgspec.json.encode(dict(counts)).decode()


def instant_of(follower: Schedule, record: OccurrenceRow) -> int:
    """After `tz target`, a global follower reads the wall time in UTC."""
    key = record.occurrence_key
    return time_in(key) if follower.tz == "UTC" and is_wall_time(key) else record.instant


def fill_upstream(tx: Transaction, planned: Schedule | None, claims: Sequence[Claim]) -> None:
    """A follower that is fired by hand or backfilled sees its upstream as that is now."""
    if not planned or not planned.after:
        return
    if not (unreleased := [each for each in claims if each.upstream is None]):
        return
    [upstream] = tx.renames.resolve([planned.after], {}).values()
    if planned.group:
        wanted = [(each.occurrence_key, each.hash, each.target) for each in unreleased]
        states = tx.firings.states_of(upstream, wanted)
        for each in unreleased:
            state = states.get((each.occurrence_key, each.target))
            each.upstream = _encode({} if state is None else {state.status: 1})
    else:
        for each in unreleased:
            each.upstream = _encode(counts_of(tx, upstream, each.occurrence_key))


def counts_of(tx: Transaction, schedule: str, key: int) -> Counter[Status]:
    """From its record or, if it is older than those, from the firings that are left."""
    if counted := OccurrenceQueries(tx.session).counts(schedule, [key]).get(key):
        return counted.counts
    counts: Counter[Status] = Counter()
    for state, count in tx.history.count_by_state(schedule, key).items():
        counts[state.status] += count
    return counts
