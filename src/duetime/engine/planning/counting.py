"""One transaction's counting of one schedule's firings, and judging if an occurrence has ended."""

from functools import cached_property

from duetime.durations import MILLISECOND, MINUTE, SECOND
from duetime.engine.planning.drops import drop_for_global_followers, dropped_part, lacks_targets
from duetime.engine.planning.following import Release
from duetime.model.identity import is_extra, occurrence_key_of
from duetime.model.target import has_emptied
from duetime.store.reports.instants import InstantQueries
from duetime.store.states import State
from duetime.store.tables.formats import Format
from duetime.store.tables.ledger import Entry
from duetime.store.tables.occurrences import ENDINGS, Extent, OccurrenceRow
from duetime.store.tables.uncounted import FiringList, NewList
from duetime.store.transaction import Transaction

_LISTS_AT_ONCE, _FIRINGS_AT_ONCE = 100, 10_000

_SOONEST_LOOK = 250 * MILLISECOND
_LATEST_LOOK, _LATER_PER_FIRING = MINUTE, 25 * MILLISECOND
"""A list that stays as it is gets fewer looks, so that a million waiting firings cost little."""


class Counting:
    def __init__(self, tx: Transaction, name: str) -> None:
        self._tx, self._name = tx, name
        tx.renames.lock(shared=True)
        self._row = row = tx.schedules.get(name)
        self._schedule = row.in_force if row else None
        self._followers = followers = tx.followers.of([name])
        if followers and self._schedule and self._schedule.group:
            tx.targets.lock(self._schedule.group, shared=True)  # No target moves meanwhile.
        tx.occurrences.lock(name)
        self._release = Release(tx, name, followers)

    @property
    def has_released(self) -> bool:
        return self._release.has_made_any

    def count(self, through: int) -> bool:
        """Look at some of the lists that are due by then. Returns whether there may be more."""
        tx, name = self._tx, self._name
        if not (lists := tx.uncounted.due(name, through, _LISTS_AT_ONCE, _FIRINGS_AT_ONCE)):
            return False
        records = tx.occurrences.find(name, {each.occurrence_key for each in lists})
        for each in lists:
            if (key := each.occurrence_key) not in records:
                records[key] = tx.occurrences.begin(name, key, each.instant, each.changed_at)
        for each in lists:
            self._count_list(each, records[each.occurrence_key])
        # An older release makes firings without listing them.
        is_whole = tx.formats.is_known_to_all(Format.ORDER_AND_LIMITS)
        for record in records.values():
            record.is_whole &= is_whole
            if record.extent and record.settled_at is None and self._has_ended(record):
                self._end(record)
        tx.occurrences.save(records.values())
        return len(lists) == _LISTS_AT_ONCE or sum(each.total for each in lists) >= _FIRINGS_AT_ONCE

    def _count_list(self, listed: FiringList, record: OccurrenceRow) -> None:
        record.extent = max(record.extent, listed.extent)
        if listed.was:
            record.add(listed.was, -listed.taken_back)
        unfinished = []
        for group in self._tx.uncounted.groups(listed):
            if group.state not in ENDINGS:
                unfinished += group.seqs
                continue
            record.add(group.state, group.total)
            record.removed += group.total * group.is_removed
            self._release.each_target(record, group, listed.was)
        idle = self._tx.now - listed.changed_at if len(unfinished) == listed.total else 0
        wait = min(max(idle // 4, _SOONEST_LOOK), _LATEST_LOOK + _LATER_PER_FIRING * listed.total)
        self._tx.uncounted.shorten(listed, unfinished, wait)

    def _has_ended(self, record: OccurrenceRow) -> bool:
        """It reads in the order in which work moves, so that none slips between two readings."""
        tx, name, key = self._tx, self._name, record.occurrence_key
        shortest, longest = tx.uncounted.sizes(name, key)
        if longest:
            return False
        if (wait := self._until_planned(key)) is None:
            if tx.expansions.is_under_way(name, key) or tx.uncounted.sizes(name, key)[1]:
                return False
            if record.is_whole or self._recount(record):
                return not self._lacks_a_zone(record)
        if shortest is None:
            tx.uncounted.add([NewList(name, key, record.instant, wait=wait or 5 * SECOND)])
        return False

    def _lacks_a_zone(self, record: OccurrenceRow) -> bool:
        """The end of a backfill's range cuts through a local date."""
        schedule = self._schedule
        if record.extent != Extent.REQUESTED or not schedule or schedule.after:
            return False
        return schedule.follows_targets and self._lacks_targets(record)

    def _lacks_targets(self, record: OccurrenceRow) -> bool:
        assert self._row is not None
        return lacks_targets(self._tx, self._row, record)

    def _until_planned(self, key: int) -> int | None:
        """How long to wait for a zone or a catch-up that may still add firings, if any may."""
        tx, schedule = self._tx, self._schedule
        if not schedule or not schedule.fans_out or schedule.after or is_extra(key):
            return None
        rule = tx.schedules.rule_in_effect(schedule)
        for cursor in tx.cursors.of(self._name):
            if cursor.serves(schedule) and not has_emptied(cursor.zone, self._zones):
                zone = schedule.zone_for(cursor.zone)
                coming = rule.after(cursor.through, zone)
                if coming is not None and occurrence_key_of(rule, coming, zone) <= key:
                    return min(max(coming - tx.now, (tx.now - coming) // 4, SECOND), MINUTE)
        return SECOND if InstantQueries(tx.session).has_catch_ups(self._name) else None

    @cached_property
    def _zones(self) -> list[str]:
        assert self._schedule is not None and self._schedule.group is not None
        return self._tx.targets.zones(self._schedule.group)

    def _recount(self, record: OccurrenceRow) -> bool:
        """For a follower's sake, count the rows themselves. Returns whether all have ended."""
        if not self._followers:
            return True
        counts = self._tx.history.count_by_state(self._name, record.occurrence_key)
        for state in ENDINGS:
            setattr(record, state.status, counts.get(state, 0))
        return all(state > State.PARKED for state in counts)

    def _end(self, record: OccurrenceRow) -> None:
        if is_first_end := record.ended_at is None:
            # Its followers must follow it, even if the clock was set back since they came.
            record.ended_at = max([self._tx.now, *(each.since for each in self._followers)])
        if drop := self._missing_part(record):
            drop_for_global_followers(self._tx, self._name, drop)
        elif not record.dead:
            record.settled_at = self._tx.now
        self._release.whole(record, is_first_end)

    def _missing_part(self, record: OccurrenceRow) -> Entry | None:
        """Backfills may have made up for what the ledger says."""
        tx, schedule = self._tx, self._schedule
        if not (self._followers and schedule and schedule.fans_out):
            return None
        drop = dropped_part(tx, schedule, record)
        return drop if drop and self._lacks_targets(record) else None
