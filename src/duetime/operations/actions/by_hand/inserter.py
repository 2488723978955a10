"""Choosing the instant that is asked for, and inserting its firings."""

from duetime.errors import AlreadyClaimed
from duetime.model.identity import Origin, extra_key, occurrence_key_of
from duetime.model.planning import Occurrence
from duetime.model.recurrence import Mode
from duetime.model.schedule import Schedule
from duetime.operations.actions import requests
from duetime.operations.actions.by_hand import refusals
from duetime.operations.actions.by_hand.request import Fired, FireRequest
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import Entry
from duetime.store.tables.occurrences import Extent
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.tables.targets import TargetRow
from duetime.store.tables.uncounted import NewList
from duetime.store.transaction import Transaction


class Inserter:
    """Goes through the targets a page at a time, and counts in `fired` those it passes over."""

    def __init__(
        self, tx: Transaction, schedule: Schedule, request: FireRequest, fired: Fired, *, now: int
    ) -> None:
        """`now` is an extra firing's instant, and decides which is the latest that is due."""
        self.declared, self.request, self.fired = schedule, request, fired
        tx.formats.require_for([schedule])
        self._stored = stored = requests.as_stored(tx, schedule)
        self._revision = requests.note_revision(tx, stored)
        self.schedule, self.only = requests.for_target(tx, stored, request.target)
        self.is_single = schedule.group is None or self.only is not None
        if schedule.group and not self.only:
            fired.targets = tx.targets.count(schedule.group)
            if not fired.targets:
                raise refusals.no_targets(schedule.name, schedule.group)
        self._by_zone = self._choose_instants(tx, now)
        self.inserted = 0
        self.is_done = False
        self._last_target: TargetRow | None = None

    @property
    def occurrences(self) -> list[Occurrence]:
        return list(self._by_zone.values())

    def insert_next(self, tx: Transaction, room: int) -> list[int]:
        """Returns the new rows, at most `room`. There may be none though it is not done."""
        self._follow_a_rename(tx)
        if not tx.schedules.has_revision(self._revision):  # A failover has lost the first commit.
            requests.note_revision(tx, self._stored)
        schedule, request, name = self.schedule, self.request, self.schedule.name
        if schedule.group:
            tx.targets.lock(schedule.group, shared=True)
        recurrence = self._lock_recurrence(tx)  # First, since an edit may hold it for long.
        if not tx.schedules.lock([name]).get(name, True):
            self.is_done = True
            return []
        instants = [occurrence.instant for occurrence in self.occurrences]
        if not request.force and (warning := requests.pruned_warning(tx, name, min(instants))):
            raise AlreadyClaimed(warning)
        if schedule.max_concurrency is not None and not request.detach:
            room = min(room, schedule.max_concurrency - tx.claims.count_running(name))
            if room <= 0:
                self.is_done = self.is_single  # A fan-out waits for room.
                return []
        looked_at, firings = self._next_firings(tx, room)
        if recurrence:
            firings = [requests.with_payload(firings[0], self.occurrences[0], recurrence)]
        if schedule.on_overlap != "allow" and not request.detach:
            firings = _without_overlaps(tx, name, firings)
        insert = tx.firings.insert if recurrence else tx.firings.insert_counted
        seqs = insert([firing.no_later_than(tx.now) for firing in firings])
        if self.is_done and not self.is_single and (seqs or self.inserted):
            tx.uncounted.add(
                NewList(name, each.occurrence_key, each.instant, extent=Extent.REQUESTED)
                for each in self.occurrences
            )
        if seqs and recurrence:
            tx.recurrences.save([requests.with_requested(recurrence, *self.occurrences)])
        if seqs and not self.inserted:
            detail = "one extra firing" if request.extra else "by hand"
            detail += f" for {self.only.id}" if self.only else ""
            entry = Entry("fired", name, detail, request.actor, min(instants), max(instants))
            tx.ledger.record([entry])
        self.inserted += len(seqs)
        self.fired.passed_over += looked_at - len(seqs)
        return seqs

    def _lock_recurrence(self, tx: Transaction) -> RecurrenceRow | None:
        if not (self.schedule.is_per_recurrence and self.only):
            return None
        row = requests.lock_recurrence(tx, self.schedule.name, self.only.id)
        if row.mode is Mode.PAUSED:
            raise refusals.recurrence_paused(self.schedule.name, row)
        return row

    def _follow_a_rename(self, tx: Transaction) -> None:
        """Each page has a transaction of its own, and a deploy may come between two."""
        self.schedule = self.schedule.known_as(requests.as_stored(tx, self.declared).name)
        self._by_zone = {z: o._replace(schedule=self.schedule) for z, o in self._by_zone.items()}

    def _choose_instants(self, tx: Transaction, now: int) -> dict[str, Occurrence]:
        schedule, request, rule = self.schedule, self.request, self.schedule.rule
        zones = list(map(schedule.zone_for, requests.zones_of(tx, schedule, self.only)))
        if request.extra:
            chosen = dict.fromkeys(zones, now)
        else:
            chosen = requests.instants_asked_for(rule, zones, request.at, now)
        if not chosen:
            raise refusals.no_such_instant(schedule, request.at, zones[0])
        occurrences = {}
        for zone, instant in chosen.items():
            key = extra_key(instant) if request.extra else occurrence_key_of(rule, instant, zone)
            occurrences[zone.name] = Occurrence(
                schedule, self._revision, zone.name, instant, key, Origin.BY_HAND
            )
        return occurrences

    def _next_firings(self, tx: Transaction, room: int) -> tuple[int, list[NewFiring]]:
        """How many targets were looked at, and the firings that they would have."""
        if self.is_single:
            self.is_done = True
            return 1, [NewFiring.of(each, self.only) for each in self.occurrences]
        assert self.schedule.group is not None
        page = tx.targets.page(self.schedule.group, self._last_target, room)
        self.is_done, self._last_target = len(page) < room, page[-1] if page else None
        firings = []
        for target in page:
            occurrence = self._by_zone.get(self.schedule.zone_for(target.zone).name)
            if occurrence and (target.since is None or target.since <= occurrence.instant):
                firings.append(NewFiring.of(occurrence, target))
        return len(page), firings


def _without_overlaps(tx: Transaction, name: str, firings: list[NewFiring]) -> list[NewFiring]:
    found = tx.claims.blockers([(name, firing.hash, firing.target) for firing in firings])
    blockers = {each.target: each for each in found}
    return [
        f for f in firings if not (f.target in blockers and blockers[f.target].blocks(f.instant))
    ]
