"""Each instant of a recurrence has one record, and each firing has the right instant and input."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise

from tests.simulator.model.history import (
    RECURRING,
    SECOND,
    WALL_GRID,
    Attended,
    Paused,
    Put,
    Requested,
    Resumed,
)
from tests.simulator.model.instants import time_in
from tests.simulator.model.versions import owed, readings, versions_of


class Relived:
    """The times that the clock went through more than once."""

    def __init__(self, steps_back):
        self._times = []
        for start, end in sorted(steps_back):
            if self._times and start in self._times[-1]:
                last = self._times.pop()
                start, end = last.start, max(end, last.stop - 1)
            self._times.append(range(start, end + 1))

    def around(self, time):
        return next((times for times in self._times if time in times), None)


class Schedule:
    """What the recurrences share: the policies, the schedule's pause and the runners' absences."""

    def __init__(self, past, events, clock_log):
        self.now, self.relived = clock_log.now, Relived(clock_log.steps_back)
        self._spans = [span for span in past.spans if RECURRING in span.in_force]
        specs = [span.in_force[RECURRING] for span in self._spans]
        self.grace, self.widest_stagger = specs[0].grace, max(spec.stagger for spec in specs)
        looks, is_paused = [0], False
        for event in events:
            if type(event) in (Paused, Resumed) and event.schedule == RECURRING:
                is_paused = type(event) is Paused
            elif type(event) is Attended and not is_paused:
                looks.append(event.at)
        self.absences = [(a, b) for a, b in pairwise(looks) if not 0 <= b - a <= self.grace]

    def at(self, instant):
        """Its misfire policy and its pause. The first release also governs the time before it."""
        span = next((each for each in self._spans if instant <= each.through), self._spans[-1])
        pause = span.pauses.get(RECURRING)
        return span.in_force[
            RECURRING
        ].on_misfire, pause if pause and pause.began < instant else None


def accounts(past, events, records, work_log, clock_log):
    schedule = Schedule(past, events, clock_log)
    keys = sorted({key for event in events if type(event) is Put for key in event.drafts})
    return [Account(key, schedule, events, records, work_log.given) for key in keys]


class Account:
    """One recurrence. It is in order if there is a way to date its edits that explains it all."""

    def __init__(self, key, schedule, events, records, given):
        self._key, self._given, self._relived = key, given, schedule.relived
        self._firings = [f for f in records.firings if (f.queue, f.target) == (RECURRING, key)]
        self._requests = [e for e in events if type(e) is Requested and e.key == key]
        self._versions = versions_of(key, events)
        drops = [d for d in records.drops if d.schedule == RECURRING and key in (d.ids or ())]
        self._readings = lambda: (
            _Reading(schedule, list(owed(versions, schedule.now)), self._firings, drops)
            for versions in readings(self._versions, schedule.relived)
        )

    def mistakes(self):
        found = [*self._whatever_the_dates(), *_fewest(r.mistakes() for r in self._readings())]
        return [f"{RECURRING}/{self._key}: {mistake}" for mistake in found]

    def unaccounted(self, horizon):
        found = _fewest(r.mistakes() + list(r.unaccounted(horizon)) for r in self._readings())
        return [f"{RECURRING}/{self._key}: {gap}" for gap in found]

    def _whatever_the_dates(self):
        for firing in self._firings:
            if firing.status == "completed" and (firing.id, _number(firing)) not in self._given:
                yield f"the work of {firing.id} was never given its input"
            if firing.instant > firing.created_at and not self._was_chosen_earlier(firing):
                yield f"{firing.id} was made before its instant"
            if firing.by_hand and not self._was_asked_for(firing):
                yield f"{firing.id} was not asked for, with that instant and input"
        for version in self._versions:
            for firing in () if version.draft else version.life.removal.pending:
                if firing.target == self._key:
                    yield f"{firing.id} was left pending by a removal"

    def _was_chosen_earlier(self, firing):
        """The clock may be set back between choosing an instant to fire by hand, and firing it."""
        return firing.by_hand and firing.instant in (self._relived.around(firing.created_at) or ())

    def _was_asked_for(self, firing):
        """A fire by hand chooses its instant in one commit, and reads the input in the next."""
        return any(
            request.drafts[-1].number == _number(firing)
            and time_in(firing.id) == firing.instant + draft.offset
            and time_in(firing.id) % draft.cadence.period == 0
            for request in self._requests
            if request.at == firing.created_at
            for draft in request.drafts
        )


class _Reading:
    """The records of a recurrence, beside what it is owed if its edits have certain dates."""

    def __init__(self, schedule, owed, firings, drops):
        self._schedule, self._owed, self._drops = schedule, owed, drops
        self._planned = [firing for firing in firings if not firing.by_hand]
        self._named = {(time_in(firing.id), _is_fixed_time(firing)) for firing in firings}
        self._by_name = {(each.instant, each.time): each for each in owed}

    def unaccounted(self, horizon):
        for each in self._owed:
            # After an edit of both cadence and zone, one firing may stand for two instants.
            has_firing = (each.time, each.version.draft.cadence.fixed_time) in self._named
            is_accounted_for = has_firing or self._drops_of(each) or self._is_held(each)
            if each.instant <= horizon and not is_accounted_for:
                yield f"{_clock(each.instant)} is owed, and has neither firing nor ledger entry"

    def mistakes(self):
        found, ran = [], []
        for firing in self._planned:
            if each := self._by_name.get((firing.instant, time_in(firing.id))):
                found += (f"{firing.id} {what}" for what in self._wrong_with(firing, each))
                ran.append(each)
            else:
                found.append(f"{firing.id} is for {_clock(firing.instant)}, which was not owed")
        for drop in self._drops:
            covered = [each for each in self._owed if _covers(drop, each)]
            if len(covered) != drop.total:
                found.append(f"{_entry(drop)} counts {drop.total}, of {len(covered)} owed")
            if not all(self._is_true(drop, each) for each in covered):
                found.append(f"{_entry(drop)} is untrue")
            if any(len(self._drops_of(each)) > 1 for each in covered):
                found.append(f"{_entry(drop)} overlaps another")
        return [*found, *self._excess_catch_ups(ran)]

    def _wrong_with(self, firing, each):
        _, draft, pause, life = each.version
        stored = _number(firing), json.loads(firing.input)["owner"]
        if stored != (draft.number, draft.owner):
            yield f"has the input and owner {stored}, and not {draft.number, draft.owner}"
        if life.removal and firing.seq > life.removal.last_firing:
            yield "was made after its recurrence was removed"
        if _drops(pause) or (_drops(self._policies(each)[1]) and not self._is_unsure(each)):
            yield "was made in spite of a pause"
        if self._drops_of(each):
            yield "is also in the ledger"

    def _is_true(self, drop, each):
        reason, removal = drop.reason.partition(", for ")[0], each.version.life.removal
        if reason.startswith("its recurrence was paused"):
            return _drops(each.version.pause)
        if reason == "its recurrence was removed":
            return removal and drop.seq > removal.last_entry
        if reason == "the schedule was paused":
            return _drops(self._policies(each)[1]) or self._is_unsure(each)
        return reason.startswith("missed") and self._may_be_missed(each, drop.recorded_at)

    def _may_be_missed(self, each, noticed_at):
        """Waiting for room is no misfire, so the runners must have been away since it was due."""
        schedule, (policy, pause) = self._schedule, self._policies(each)
        late_at = each.instant + schedule.grace
        was_away = any(late_at < back <= noticed_at for _, back in schedule.absences)
        has_successor = any(each.instant < other.instant < noticed_at for other in self._owed)
        is_dropped = not pause and (policy == "skip" or (policy == "run_once" and has_successor))
        return was_away and not each.version.pause and (is_dropped or self._is_unsure(each))

    def _excess_catch_ups(self, ran):
        schedule = self._schedule
        for left, back in schedule.absences:
            on_time_from, late = back - schedule.grace - schedule.widest_stagger, defaultdict(list)
            for each in ran:
                policy, pause = self._policies(each)
                is_excused = pause or each.version.pause or self._is_unsure(each)
                if left < each.instant < on_time_from and not is_excused:
                    late[policy].append(_clock(each.instant))
            for policy, most in (("skip", 0), ("run_once", 1)):
                if len(late[policy]) > most and not schedule.relived.around(back):
                    yield f"one outage was caught up under {policy} at {', '.join(late[policy])}"

    def _is_held(self, each):
        pause = each.version.pause
        return pause and not pause.has_ended and not each.version.life.removal

    def _policies(self, each):
        return self._schedule.at(each.instant)

    def _is_unsure(self, each):
        """The clock passed it twice, so the schedule's release and pause at it may be either's."""
        return self._schedule.relived.around(each.instant)

    def _drops_of(self, each):
        return [drop for drop in self._drops if _covers(drop, each)]


def _fewest(findings):
    fewest = None
    for found in findings:
        if not found:
            return []
        fewest = min(fewest or found, found, key=len)
    return fewest


def _drops(pause):
    return bool(pause) and not pause.replayed


def _covers(drop, each):
    """After a move east the instants of two zones interleave, and an entry is for one of them."""
    in_its_zone = (each.instant - drop.first) % WALL_GRID == 0
    is_alike = in_its_zone or not each.version.draft.cadence.fixed_time
    return is_alike and drop.first <= each.instant <= drop.last


def _number(firing):
    return json.loads(firing.input)["input"]["number"]


def _is_fixed_time(firing):
    return "Z/" not in firing.id


def _entry(drop):
    return f'the entry "{drop.reason}" from {_clock(drop.first)} to {_clock(drop.last)}'


def _clock(instant):
    return f"{datetime.fromtimestamp(instant // SECOND, UTC):%H:%M:%S}"
