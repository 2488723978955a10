"""A follower's firing is never early, lost or doubled, and is told the truth of its upstream.

The upstream's firings and ledger entries are taken as given. The ordinary workload checks those.
"""

from collections import Counter
from datetime import UTC, datetime

from tests.simulator.model.history import OFFSETS, SECOND, Placed
from tests.simulator.model.instants import time_in
from tests.simulator.model.order.history import Replay, count, is_claim


class Following:
    """One follower's account."""

    def __init__(self, spec, specs, events, drops, sightings):
        self._spec, self._specs, self._events, self._drops = spec, specs, events, drops
        self._upstream, self._root = specs[spec.after], _chain(spec, specs)[-1]
        self._replay, self._seen = Replay(events), sightings.upstream
        self._told = {}
        """By firing, what it was released with."""
        self._released_at = {}
        """By occurrence, the step at which a global follower was."""
        self._root_ended_at = {}
        """By occurrence, the first step at which the head of the chain had all ended."""
        self._owed = set()
        """The occurrences and targets whose upstream was unfinished while this was in force."""
        self._was_dead = set()
        self.tally = Counter()
        self.mistakes = [*self._go_through_history(), *self._untrue_drops()]

    def outstanding(self, horizon):
        """What should have been released or dropped, for instants up to then."""
        spec, replay = self._spec, self._replay
        for occurrence, target in sorted(self._owed):
            upstream = replay.of(spec.after, occurrence, target or None)
            last = self._instants(occurrence, replay.zones.values())
            if max(last) > horizon or (target and target not in replay.zones):
                continue
            if target:
                is_excused = _is_strict(spec) and upstream[0].status == "dead"
            else:
                is_excused = self._is_held(spec, occurrence) or self._covering(spec, occurrence)
            if not is_excused and not replay.of(spec.name, occurrence, target):
                name = f"{spec.name}@{occurrence}/{target}".removesuffix("/")
                yield f"{name} was never released, though its upstream is {dict(count(upstream))}"

    def _go_through_history(self):
        spec, replay = self._spec, self._replay
        for commit, old, new in replay.changes():
            if new.queue == self._root.name and all(
                row.has_ended for row in replay.of(new.queue, new.occurrence)
            ):
                self._root_ended_at.setdefault(new.occurrence, replay.step)
            if new.queue == spec.after:
                self._note_upstream(new)
                if not old and not spec.per_tenant:
                    yield from self._check_latecomer(new)
            if new.queue != spec.name:
                continue
            if not old and len(replay.of(spec.name, new.occurrence, new.target)) > 1:
                yield f"{new.id} was made twice"
            if not old and not new.by_hand:
                yield from self._check_release(new, commit)
            if is_claim(old, new) and (seen := self._seen.get(new.claim)) is not None:
                truth = self._told.get(new.seq, count(self._upstream_of(new)))
                if _as_one(seen) != _as_one(truth):
                    yield f"{new.id} was told {dict(seen)} of its upstream, not {dict(truth)}"

    def _upstream_of(self, row):
        return self._replay.of(self._spec.after, row.occurrence, row.target or None)

    def _note_upstream(self, row):
        spec, replay = self._spec, self._replay
        if row.status == "dead":
            self._was_dead.add(row.seq)
        # What ended as the follower came into force may be followed, or not.
        since = replay.in_force_from.get(spec.name)
        is_new = since is not None and self._root_ended_at.get(row.occurrence, replay.step) >= since
        if is_new and spec.per_tenant:
            self._owed.add((row.occurrence, row.target))
        elif is_new and self._is_for_all(row.occurrence):
            self._owed.add((row.occurrence, ""))

    def _is_for_all(self, occurrence):
        """A fire by hand may be for only some targets, and a backfill for only some zones."""
        replay = self._replay
        rows = replay.of(self._root.name, occurrence)
        if any(not row.by_hand or not row.target for row in rows):
            return True
        return replay.zones.keys() <= {row.target for row in rows} and any(
            asked.schedule == self._root.name and asked.first <= instant <= asked.last
            for asked, zones in replay.backfills
            for instant in self._instants(occurrence, zones)
            if not _is_extra(occurrence)
        )

    def _check_release(self, row, commit):
        spec, upstream = self._spec, self._upstream_of(row)
        counts = self._told[row.seq] = count(upstream)
        self._released_at[row.occurrence] = self._replay.step
        is_missing = not upstream and (spec.per_tenant or not self._upstream.per_tenant)
        is_dead = _is_strict(spec) and counts["dead"]
        if is_missing or is_dead or not all(each.has_ended for each in upstream):
            yield f"{row.id} was released early, when its upstream was {dict(counts)}"
        elif not spec.per_tenant and self._lacks_a_part(row.occurrence, commit.last_entry):
            yield f"{row.id} was released early, when a part of its upstream was dropped"
        instants = {each.instant for each in upstream}
        if not spec.per_tenant and _is_wall_time(row.occurrence):
            instants = {time_in(row.id)}
        if instants and row.instant not in instants:
            yield f"{row.id} has another instant than its upstream"
        if row.status not in self._statuses_after(upstream):
            yield f"{row.id} was released as {row.status}, after {dict(counts)}"
        self.tally[f"releases: {self._kind()}"] += 1
        self.tally["releases as skipped"] += row.status == "skipped"
        self.tally["releases after a dead letter was retried or cancelled"] += any(
            each.seq in self._was_dead and each.status != "dead" for each in upstream
        )

    def _statuses_after(self, upstream):
        others = [each for each in upstream if each.status != "completed"]
        if not others or not _is_strict(self._spec):
            return {"pending"}
        # It may have been skipped for its removal, or before that for another reason.
        gone = [e for e in others if e.status == "skipped" and e.target not in self._replay.zones]
        return {"skipped", "pending"} if gone == others and others[0].target else {"skipped"}

    def _check_latecomer(self, row):
        """Only a request, or a tenant that came or moved too late, adds to what has ended."""
        replay, released_at = self._replay, self._released_at.get(row.occurrence)
        if released_at is None:
            return
        if self._upstream is not self._root:
            released_at = min(released_at, self._root_ended_at.get(row.occurrence, 0))
        first = replay.of(self._root.name, row.occurrence, row.target)
        by_hand = any(each.by_hand for each in (row, *first))
        if not by_hand and replay.placed_at.get(row.target, 0) < released_at:
            yield f"{self._spec.name}@{row.occurrence} was released early, before {row.id} was made"

    def _is_held(self, spec, occurrence):
        """By a dead letter, here or further up a chain of fan-outs."""
        upstream = self._specs[spec.after]
        if _is_strict(spec) and count(self._replay.of(upstream.name, occurrence))["dead"]:
            return True
        return bool(upstream.after and upstream.per_tenant) and self._is_held(upstream, occurrence)

    def _lacks_a_part(self, occurrence, last_entry):
        """Whether a tenant that took part was dropped, by zone or in a move, and not backfilled."""
        replay = self._replay
        return _is_strict(self._spec) and any(
            drop.seq <= last_entry
            and drop.zone in (None, zone)
            and tenant in (drop.ids or [tenant])
            and replay.added_at[tenant] < self._instants(occurrence, [zone])[0]
            and not replay.of(self._upstream.name, occurrence, tenant)
            for drop in self._covering(self._upstream, occurrence)
            for tenant, zone in replay.zones.items()
            if self._upstream.per_tenant
        )

    def _untrue_drops(self):
        """Each of its upstream's entries is its own too, and it has no others."""
        ours, theirs = (self._dropped_times(spec) for spec in (self._spec, self._upstream))
        for time in sorted(ours - theirs):
            yield f"{self._spec.name} dropped {_shown(time)}, which its upstream did not"
        since = self._replay.in_force_from.get(self._spec.name)
        if since == min(self._replay.in_force_from.values()):
            for time in sorted(self._dropped_times(self._upstream, self._is_for_tenants) - ours):
                yield f"{self._spec.name} did not drop {_shown(time)}, which its upstream did"
        self.tally["instants dropped with their upstream's"] += len(ours)

    def _is_for_tenants(self, drop):
        """A zone that has emptied holds nobody back."""
        placings = (e for e in self._events if type(e) is Placed and e.last_entry < drop.seq)
        zones = {each.tenant: each.zone for each in placings}
        return not drop.zone or any(zones.get(id) == drop.zone for id in self._replay.zones)

    def _dropped_times(self, spec, is_wanted=lambda _: True):
        return {
            instant + self._offset(drop.zone or drop.moved_from)
            for drop in self._drops_of(spec)
            if is_wanted(drop)
            for instant in range(drop.first, drop.last + 1, self._root.period)
        }

    def _covering(self, spec, occurrence):
        return [
            drop
            for drop in self._drops_of(spec)
            if not _is_extra(occurrence)
            for instant in self._instants(occurrence, [drop.zone or drop.moved_from])
            if drop.first <= instant <= drop.last
        ]

    def _drops_of(self, spec):
        """What a tenant missed as it moved counts, and what it came too late for does not."""
        ours = (drop for drop in self._drops if drop.schedule == spec.name)
        return [drop for drop in ours if drop.moved_from or not drop.ids]

    def _instants(self, occurrence, zones):
        time = time_in(f"@{occurrence}")
        return [time - self._offset(zone) * _is_wall_time(occurrence) for zone in zones] or [time]

    def _offset(self, zone):
        return OFFSETS.get(zone, 0) if self._root.fixed_time else 0

    def _kind(self):
        if self._spec.per_tenant:
            return "a target after its own"
        if not self._upstream.per_tenant:
            return "global after global"
        return "global after all zones" if self._root.fixed_time else "global after a fan-out"


def _is_strict(spec):
    return spec.after_outcome == "completed"


def _as_one(counts):
    """One that is fired by hand may be claimed in the very commit that claims its upstream."""
    return Counter("pending" if each == "running" else each for each in counts.elements())


def _is_wall_time(occurrence):
    return "Z" not in occurrence


def _is_extra(occurrence):
    return occurrence.endswith("-x")


def _shown(time):
    return f"{datetime.fromtimestamp(time // SECOND, UTC):%Y%m%dT%H%M%S}"


def _chain(spec, specs):
    return [spec, *_chain(specs[spec.after], specs)] if spec.after else [spec]
