"""Making a begun fan-out's next firings, in the order in which they come due."""

from duetime.durations import MILLISECOND, SECOND
from duetime.model.identity import Origin
from duetime.model.lateness import MINUTE_ENDED, is_past_deadline
from duetime.model.planning import Dropped
from duetime.model.schedule import Schedule
from duetime.model.spread import PLACES
from duetime.model.target import has_emptied
from duetime.store.tables.expansions import Expansion
from duetime.store.tables.ledger import Entry, dropped_entry
from duetime.store.tables.targets import Audience
from duetime.store.transaction import Transaction

LOOKAHEAD = SECOND
_BEFORE_ITS_SECOND = 900 * MILLISECOND


class FanOut:
    """One expansion, within one transaction. It goes by stagger, and so in the order of hashes."""

    def __init__(self, tx: Transaction, row: Expansion, schedule: Schedule) -> None:
        self._tx, self.row, self._schedule, self._place = tx, row, schedule, row.place
        self._occurrence = row.occurrence(schedule)
        self._audience = Audience.of(self._occurrence)
        self.group = self._audience.group
        is_planned = row.origin == Origin.PLANNED
        self.is_too_late = is_planned and is_past_deadline(schedule, row.instant, tx.now)
        is_unattended = max(row.attended_at, row.due_at) < tx.now - schedule.grace
        self.has_missed_some = is_planned and schedule.on_misfire == "skip" and is_unattended
        """Whether it has an outage to account for."""
        self.skipped = 0
        """How many firings it has made as already skipped."""

    @staticmethod
    def of(tx: Transaction, row: Expansion) -> "FanOut":
        schedule = tx.schedules.definition(row.revision)
        return (ScatteredFanOut if schedule.scatter else FanOut)(tx, row, schedule)

    def drop_what_an_outage_covered(self) -> list[Entry]:
        row, schedule = self.row, self._schedule
        if not self.has_missed_some or self._place < self._waited_through():
            return []
        on_time_from = self._tx.now - schedule.grace
        start, self._place = self._place, schedule.spread.places_due(on_time_from - 1 - row.instant)
        if not (missed := self._count_passed_over(start)):
            return []
        dropped = Dropped(
            row.instant, row.instant, 1, f"missed for {missed:,} targets (on_misfire skip)"
        )
        which: dict[str, object] = {"places": [start, self._place]}
        return [dropped_entry(row.schedule, dropped, zone=self._audience.zone, targets=which)]

    def _waited_through(self) -> int:
        """Targets before this place were waiting for room when an outage began: no misfire.

        An expansion has only one place, so their firings are made before the drop passes over any.
        """
        row = self.row
        if not self.has_missed_some or row.attended_at <= row.due_at:
            return 0
        return self._schedule.spread.places_due(row.attended_at - row.instant)

    def _count_passed_over(self, start: int) -> int:
        passed = self._schedule.spread.hashes(start, self._place)
        return sum(self._tx.targets.count_among(self._audience, hashes) for hashes in passed)

    def advance(self, room: int) -> int:
        """Make the firings that are due, about `room` at most. Returns how much room it took."""
        tx, row, spread = self._tx, self.row, self._schedule.spread
        left, waited_through = room, self._waited_through()
        is_before_a_drop = self._place < waited_through
        due = spread.places_due(tx.now + LOOKAHEAD - row.instant)
        for hashes in spread.hashes(self._place, waited_through if is_before_a_drop else due):
            last = tx.targets.nth_hash(self._audience, hashes, left - 1)
            chunk = hashes if last is None else range(hashes.start, last + 1)
            made = tx.expansions.make_firings(self._occurrence, self._audience, chunk)
            self._place += len(chunk)
            left -= made if last is None else left
            if left <= 0:
                break
        for hashes in spread.hashes(self._place, PLACES):
            if (first := tx.targets.nth_hash(self._audience, hashes, 0)) is not None:
                due_at = row.instant + spread.offset(spread.place(first))
                attended_at = row.attended_at if is_before_a_drop else tx.now
                tx.expansions.advance(row.seq, self._place, due_at, attended_at)
                break
        else:
            tx.expansions.finish([row.seq], is_empty_zone=left == room and self._is_empty_zone())
        return room - left

    def _is_empty_zone(self) -> bool:
        zone = self._audience.zone
        return bool(zone) and has_emptied(zone, self._tx.targets.zones(self.group))


class ScatteredFanOut(FanOut):
    """It goes second by second. No index holds that order, so each step reads every target."""

    def _waited_through(self) -> int:
        return 0  # Their minute has ended.

    def _count_passed_over(self, start: int) -> int:
        return self._tx.expansions.count_remaining(self.row, self._schedule)

    def advance(self, room: int) -> int:
        """Make the firings of as many whole seconds as there is room for, and at least of one."""
        tx, row, scatter = self._tx, self.row, self._schedule.scatter
        assert scatter is not None
        made, stop = 0, scatter.seconds
        if self._place < PLACES:
            # Hashes are even, so this one says what share of the targets would fill the room.
            if (nth := tx.targets.nth_hash(self._audience, range(PLACES), room)) is not None:
                stop = min(stop, row.second + max(1, scatter.seconds * nth // PLACES))
            reason = MINUTE_ENDED if self.is_too_late else None
            seconds = range(row.second, stop)
            made = tx.expansions.make_scattered(self._occurrence, self._audience, seconds, reason)
            self.skipped = made if reason else 0
        if stop < scatter.seconds:
            due_at = row.instant + stop * SECOND - _BEFORE_ITS_SECOND
            tx.expansions.advance(row.seq, row.place, due_at, tx.now)
            return room
        tx.expansions.finish([row.seq])
        return made
