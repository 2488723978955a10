"""Every instant is accounted for once: by a firing, or by a ledger entry that is true."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise

from tests.simulator.model.history import OFFSETS, SECOND, WALL_GRID
from tests.simulator.model.owed import offset_of


class Account:
    """One schedule's occurrences for one target, and their records."""

    def __init__(self, past, spec, tenant, records):
        self._past, self._spec, self._tenant = past, spec, tenant
        self._stays = past.stays[tenant] if spec.follows_tenant else []
        self._passes, self._owed, self._unsure = past.occurrences(spec.name, tenant)
        self._drops = [drop for drop in records.drops if self._may_concern_us(drop)]
        self._firings = defaultdict(list)
        for firing in records.firings:
            if (firing.queue, firing.target) == (spec.name, tenant):
                self._firings[time_in(firing.id)].append(firing)

    def unaccounted(self, horizon):
        last = horizon + offset_of(self._spec, self._stays and self._stays[-1].zone)
        for time in sorted(self._owed - self._firings.keys()):
            if time <= last and not self._needs_no_firing(time):
                yield f"{self._name(time)} has no firing, and no ledger entry that says why"

    def mistakes(self):
        for time in sorted(self._passes.keys() | self._firings.keys()):
            firings, drops = self._firings.get(time, []), self._drops_of(time)
            if firings and not self._may_fire(time):
                yield f"{self._name(time)} has a firing, but was not due"
            if len(firings) > 1 or self._is_recorded_twice(time, firings, drops):
                records = [f"firing {f.seq}" for f in firings] + [d.reason for d in drops]
                yield f"{self._name(time)} has more than one record: {', '.join(records)}"
        for outage in self._past.outages:
            yield from self._excess_catch_ups(*outage)

    def _needs_no_firing(self, time):
        drops = self._drops_of(time)
        if self._is_unsure(time):
            return bool(drops) or any(time % period for period in self._periods())
        return any(self._is_true(drop, time) for drop in drops)

    def _periods(self):
        specs = (span.in_force.get(self._spec.name) for span in self._past.spans)
        return {spec.period for spec in specs if spec}

    def _excess_catch_ups(self, began, ended):
        ran = [time for time in sorted(self._firings) if self._was_missed(time, began, ended)]
        policy = ran and self._passes[ran[0]][0].spec.on_misfire
        if ran and len(ran) > {"skip": 0, "run_once": 1, "run_all": len(ran)}[policy]:
            names = ", ".join(map(self._name, ran))
            yield f"one outage was caught up {len(ran)} times under {policy}: {names}"

    def _was_missed(self, time, began, ended):
        """Whether that outage alone made it late, so that only `on_misfire` can have run it."""
        passes, firing = self._passes.get(time), self._firings[time][0]
        if not passes or self._is_unsure(time) or firing.created_at <= began:
            return False
        spec = passes[0].spec
        on_time_from = ended - spec.grace - spec.stagger
        return (
            all(began < each.due < on_time_from for each in passes)
            and firing.instant < on_time_from
            and not self._was_under_way(time, began)
            and not any(
                each.pause or each.spec != spec or on_time_from <= each.due <= firing.created_at
                for each in (*passes, *self._passes_elsewhere.get(time, ()))
            )
        )

    def _was_under_way(self, time, began):
        return any(
            schedule == self._spec.name and instant <= time - offset_of(self._spec, zone) <= began
            for stay in self._stays
            for schedule, zone, instant in stay.under_way
        )

    def _is_unsure(self, time):
        return any(time in times for times in self._unsure)

    @cached_property
    def _passes_elsewhere(self):
        """A tenant that arrives in a zone takes part in whatever is still to be planned there."""
        passes = defaultdict(list)
        for zone in {stay.zone for stay in self._stays} if len(self._stays) > 1 else ():
            there = self._past.occurrences(self._spec.name, self._tenant, always_in=zone)
            for time, each in there.passes.items():
                passes[time] += each
        return passes

    def _may_fire(self, time):
        if self._is_unsure(time):
            return any(time % period == 0 for period in self._periods())
        passes = [*self._passes.get(time, ()), *self._passes_elsewhere.get(time, ())]
        # A pause drops by the clock of the new zone, where a jumped one may be before it began.
        return any(each.jumped or not each.is_dropped_by_pause for each in passes)

    def _is_recorded_twice(self, time, firings, drops):
        """Each zone that a move involves may leave a record, as may a clock that is set back."""
        passes = self._passes.get(time, ())
        if not passes or len(firings) + len(drops) < 2 or self._is_unsure(time):
            return False
        stays = {each.stay for each in passes}
        stays |= {self._stay_at("last_firing", firing.seq) for firing in firings}
        stays |= {self._stay_at("last_entry", drop.seq) for drop in drops}
        by_move = len(stays) > 1 or passes[0].jumped or any(drop.ids for drop in drops)
        return not (self._stays and by_move)

    def _is_true(self, drop, time):
        passes = self._passes[time]
        if drop.reason.startswith("paused"):
            return any(each.is_dropped_by_pause for each in passes)
        return drop.reason.startswith("missed") and any(
            each.due + each.spec.grace < drop.recorded_at
            and self._policy_drops(each.spec.on_misfire, drop, time)
            and not (each.pause and each.pause.replayed)
            for each in passes
        )

    def _policy_drops(self, policy, drop, time):
        if policy != "run_once":
            return policy == "skip"
        return any(
            later > time and each.due < drop.recorded_at
            for later, passes in self._passes.items()
            for each in passes
        )

    def _drops_of(self, time):
        return [drop for drop in self._drops if self._covers(drop, time)]

    def _covers(self, drop, time):
        zone = drop.zone or _zone_of(drop.first)
        if not drop.first <= time - offset_of(self._spec, zone) <= drop.last:
            return False
        if not self._stays or drop.ids:
            return True
        # An entry is for those who were in its zone when it was written, or at its instants.
        then = self._stay_at("last_entry", drop.seq)
        passes = self._passes.get(time, ())
        stays = [then, *(each.stay for each in passes)]
        if self._is_unsure(time):
            # Before the clock was set back, the zone that a move leaves may have dropped it.
            arrivals = [each.stay for each in passes if each.jumped]
            stays += [left for left, entered in pairwise(self._stays) if entered in arrivals]
        return any(stay and stay.zone == zone for stay in stays)

    def _may_concern_us(self, drop):
        if drop.schedule != self._spec.name:
            return False
        if drop.ids:
            return self._tenant in drop.ids
        if self._tenant and drop.seq <= self._past.stays[self._tenant][0].last_entry:
            return drop.reason.startswith("paused")  # The clock may be set back into that pause.
        return not drop.places or any(
            _place(spec.declared_as, self._tenant) in range(*drop.places)
            for span in self._past.spans
            if span.after < drop.first <= span.through
            and (spec := span.in_force.get(drop.schedule))
        )

    def _stay_at(self, table, seq):
        """Where the tenant was when that row was written."""
        return next((stay for stay in reversed(self._stays) if getattr(stay, table) < seq), None)

    def _name(self, time):
        stamp = f"{datetime.fromtimestamp(time // SECOND, UTC):%Y%m%dT%H%M%S}"
        zone = "" if self._spec.fixed_time else "Z"
        return f"{self._spec.name}@{stamp}{zone}/{self._tenant}".removesuffix("/")


def time_in(firing_id):
    stamp = firing_id.partition("@")[2][:15]
    return int(datetime.fromisoformat(f"{stamp}Z").timestamp()) * SECOND


def _zone_of(instant):
    return next((z for z, offset in OFFSETS.items() if (instant + offset) % WALL_GRID == 0), None)


def _place(schedule, tenant):
    """A tenant's position in a stagger, which is how the ledger names part of a fan-out."""
    hashes = (blake2b(text.encode(), digest_size=4).digest() for text in (schedule, tenant))
    return sum(map(int.from_bytes, hashes)) % 2**28
