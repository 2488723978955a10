"""Planning some due recurrences of one schedule, to be written together."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from duetime.cadence import load_zone
from duetime.durations import HOUR
from duetime.engine.log import log
from duetime.errors import gist
from duetime.model.planning import Dropped
from duetime.model.recurrence import LONGEST_MOVE, Mode, Unreadable, Version
from duetime.model.recurrence_planning import Owed, RecurrencePlan, plan_recurrence
from duetime.model.retention import Retention, own_retention
from duetime.model.timeline import Timeline
from duetime.plurals import counted, some_of
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import dropped_entry
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.recurrences import Moved, RecurrenceRow
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import EARLIEST, LATEST

_RETRY_UNREADABLE = HOUR


class SharedPlan(NamedTuple):
    """For one instant, and for every recurrence that is planned as far as the one before it."""

    previous: int
    plan: RecurrencePlan


_Alike = tuple[str, str, str | None, int | None, int, int]
"""Cadence, zone, holidays, dates, instant, and the time by which a misfire is judged."""
SharedPlans = dict[_Alike, SharedPlan]


class RecurrenceBatch:
    def __init__(
        self,
        row: ScheduleRow,
        recurrence_set: RecurrenceSet,
        timeline: Timeline,
        shared: SharedPlans,
        *,
        now: int,
        until: int,
        default: Retention,
    ) -> None:
        assert row.in_force is not None
        self.firings: list[NewFiring] = []
        self.through = min(now, until)
        self._name, self._pruned_through = row.name, row.pruned_through
        self._set, self._spread, self._timeline = recurrence_set, recurrence_set.spread, timeline
        self._now = now
        self._keep_removed = own_retention(row.in_force).over(default).finished
        self._shared = shared
        self._confirmed: list[RecurrenceRow] = []
        self._moved: list[Moved] = []
        self._forgotten: list[str] = []
        self._dropped: dict[Dropped, list[str]] = defaultdict(list)
        self._unreadable: dict[str, Exception] = {}

    def add(self, row: RecurrenceRow) -> None:
        offset = self._spread.offset_of(row.hash)
        try:
            if row.unconfirmed or row.since > self._now:
                row = row.with_history(row.history.confirmed(self._set.unseen_at, self._now))
                self._confirmed.append(row)
            versions, plan = self._plan(row, offset)
        except Unreadable as error:
            self._unreadable[row.key] = error
            again_at = self._now + _RETRY_UNREADABLE
            self._moved.append(Moved(row.hash, row.key, row.through, again_at, row.last_key, 1))
            return
        for owed in plan.owed:
            self.firings.append(_firing(owed, row, versions[owed.place]))
        last_key = plan.owed[-1].occurrence.occurrence_key if plan.owed else row.last_key
        for dropped in plan.dropped:
            self._dropped[dropped].append(row.key)
        # What is left of a long catch-up goes to the back of the line.
        wake_at = None if plan.next_at is None else max(plan.next_at + offset, self.through)
        if row.mode is Mode.REMOVED and wake_at is None:
            wake_at = row.since + self._keep_removed  # Until then, `why` can say what happened.
            if wake_at <= self.through:
                self._forgotten.append(row.key)
        self._moved.append(Moved(row.hash, row.key, plan.through, wake_at, last_key))

    def write(self, tx: Transaction) -> None:
        tx.firings.insert(self.firings)
        tx.recurrences.save(self._confirmed)
        tx.recurrences.move(self._set.id, self._moved)
        tx.recurrences.delete(self._set.id, self._forgotten)
        tx.ledger.record(
            [
                dropped_entry(
                    self._name,
                    dropped._replace(reason=f"{dropped.reason}, for {some_of(keys, 3)}"),
                    targets={"ids": keys},
                )
                for dropped, keys in self._dropped.items()
            ]
        )

    def log(self) -> None:
        """A line or two, however many there are."""
        name, about = self._name, {"schedule": self._name}
        missed = [each for each in self._dropped if each.reason.startswith("missed")]
        if keys := {key for each in missed for key in self._dropped[each]}:
            whose = counted(len(keys), "recurrence")
            log.warning(
                "%s: dropped instants of %s: %s", name, whose, missed[0].reason, extra=about
            )
        if self._unreadable:
            which, first = some_of(list(self._unreadable)), next(iter(self._unreadable.values()))
            log.error(
                "%s: cannot read the cadence of %s: %s", name, which, gist(str(first)), extra=about
            )

    def _plan(self, row: RecurrenceRow, offset: int) -> tuple[list[Version], RecurrencePlan]:
        # A misfire is judged by the recurrence's own place in the stagger, not by the window's end.
        judged_at = self._set.attended_since - offset
        if plan := self._shared_plan(row, (row.wake_at or 0) - offset, judged_at):
            return [row.version], plan
        if row.mode is not Mode.REMOVED:
            _ = row.version.rule  # It raises if the present cadence cannot be read.
        # The row's cursor stops repeats, except of what was fired by hand and has been pruned.
        pruned_through = min(self._pruned_through or EARLIEST, row.requested_through or EARLIEST)
        versions = row.versions
        return versions, plan_recurrence(
            versions,
            self._timeline,
            row.through,
            self.through,
            judged_at=judged_at,
            pruned_through=pruned_through,
        )

    def _shared_plan(
        self, row: RecurrenceRow, instant: int, judged_at: int
    ) -> RecurrencePlan | None:
        """None unless the row is owed just the instant that it woke for, as nearly all are."""
        if not (row.through < instant <= self.through and _has_only_its_cadence(row)):
            return None
        alike = row.cadence, row.zone, row.holidays, row.dates, instant, max(judged_at, instant)
        if not (shared := self._shared.get(alike)):
            versions = [replace(row.version, since=EARLIEST)]
            previous = row.version.rule.before(instant, load_zone(row.zone))
            plan = plan_recurrence(
                versions, self._timeline, instant - 1, instant, judged_at=judged_at
            )
            shared = self._shared[alike] = SharedPlan(previous or EARLIEST, plan)
        previous, plan = shared
        return plan if previous <= row.through and self.through < (plan.next_at or LATEST) else None


def _firing(owed: Owed, row: RecurrenceRow, version: Version) -> NewFiring:
    schedule, revision, zone, instant, key, origin = owed.occurrence
    due_at, payload = schedule.due_at(instant, row.key), version.payload(owed.previous_at)
    return NewFiring(
        schedule.name,
        key,
        row.hash,
        row.key,
        instant,
        due_at,
        due_at,
        origin,
        revision,
        zone,
        payload,
    )


def _has_only_its_cadence(row: RecurrenceRow) -> bool:
    """Whether no pause, edit or firing by hand bears on what it is owed."""
    if row.mode is not Mode.ON or (row.requested_through or EARLIEST) > row.through:
        return False
    return not row.past or (row.through > row.since + LONGEST_MOVE and not row.holidays)
