"""What targets are owed when they are added or moved after planning has passed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from duetime.cadence import load_zone
from duetime.engine.planning.drops import record_with_followers
from duetime.model.planning import Dropped, Occurrence, any_missed, drop, instants, plan
from duetime.model.schedule import Schedule
from duetime.model.timeline import Timeline
from duetime.store.reports.instants import InstantQueries
from duetime.store.tables.catch_ups import CatchUp
from duetime.store.tables.cursors import OWN_ZONE
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import Entry, dropped_entry
from duetime.store.tables.occurrences import Extent
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.tables.targets import TargetRow
from duetime.store.tables.uncounted import NewList
from duetime.store.transaction import Transaction

_FIRINGS_AT_ONCE = 5_000


class Arrival(NamedTuple):
    zone: str
    moved_from: str | None = None
    joins_newest: bool = False


def record_catch_ups(
    tx: Transaction, row: ScheduleRow, arrivals: dict[Arrival, list[tuple[str, int]]]
) -> None:
    """No expansion moves while the group is locked, so the cursors say exactly what was passed."""
    schedule, now = row.in_force, tx.now
    assert schedule is not None
    timeline = tx.schedules.timeline(row, 0)
    schedule = timeline.terms[-1].schedule or schedule
    if schedule.follows_targets:
        _open_zones(tx, row.name, timeline, {each.zone for each in arrivals})
    passed = {cursor.zone: cursor.through for cursor in tx.cursors.of(row.name)}

    def record(catch_up: CatchUp) -> None:
        for after, through, _, revision, _ in timeline.stretches(catch_up.after, catch_up.through):
            if any(instants(revision.rule, revision.zone_for(catch_up.zone), after, through)):
                return tx.catch_ups.record(catch_up)
        return None

    for (zone, moved_from, joins_newest), targets in arrivals.items():
        after = min(takes_part_from for _, takes_part_from in targets) - 1
        if moved_from:
            if not schedule.follows_targets:
                continue
            unfinished = [e.instant - 1 for e in tx.expansions.of(row.name) if e.zone == moved_from]
            served = min([passed.get(moved_from, now), *unfinished])
            # Eastwards, the new zone's wall clock is ahead: those occurrences were jumped over.
            jumped = load_zone(moved_from).resolve(load_zone(zone).reached(now))
            through = max(now, jumped) if schedule.rule.fixed_time else now
            record(CatchUp(row.name, moved_from, max(after, served), through, now, targets, zone))
            after = max(after, now)
        elif joins_newest and (newest := schedule.rule.before(now + 1, schedule.zone_for(zone))):
            record(
                CatchUp(
                    row.name, zone, newest - 1, newest, now, [(id, newest) for id, _ in targets]
                )
            )
        through = passed[zone if schedule.follows_targets else OWN_ZONE]
        record(CatchUp(row.name, zone, after, through, now, targets))


def _open_zones(tx: Transaction, name: str, timeline: Timeline, zones: set[str]) -> None:
    """If the clock was set back into a pause, what that dropped may be unrecorded for these."""
    new = sorted(zones - {cursor.zone for cursor in tx.cursors.of(name)})
    tx.cursors.ensure([(name, zone) for zone in new], tx.now)
    why = "paused, before the clock was set back"
    recorded = InstantQueries(tx.session).drops_covering
    record_with_followers(
        tx,
        [
            dropped_entry(name, each, zone=zone)
            for pause in timeline.pauses
            if not pause.replayed
            for term in timeline.terms_within(max(pause.began, tx.now), pause.ended)
            for zone in sorted(zones)
            for each in drop(term.schedule.rule, load_zone(zone), term.after, term.through, why)
            if zone not in {row.zone for row in recorded(name, each.first)}
        ],
    )


def run_catch_ups(tx: Transaction) -> list[Entry]:
    """Make some firings of the oldest catch-ups. Returns what the misfire policies dropped."""
    dropped: list[Entry] = []
    room = _FIRINGS_AT_ONCE
    tx.renames.lock(shared=True)
    while room > 0 and (catch_up := tx.catch_ups.take_oldest()):
        row = tx.schedules.get(catch_up.schedule)
        assert row is not None
        room -= 50 + _run_catch_up(tx, row, catch_up, room, dropped)
    record_with_followers(tx, dropped)
    return dropped


def _run_catch_up(
    tx: Transaction, row: ScheduleRow, catch_up: CatchUp, room: int, dropped: list[Entry]
) -> int:
    """Adds to `dropped`. Returns how much room it took."""
    after, through, incurred_at = catch_up.after, catch_up.through, catch_up.incurred_at
    timeline = tx.schedules.timeline(row, min(after, incurred_at - 1))
    governing = timeline.jumping(incurred_at, through) if catch_up.moved_to else timeline
    stretches = governing.stretches(after, through)
    fan_outs = [each for each in stretches if each.schedule.group and not each.schedule.after]
    if not fan_outs:
        return 0
    schedule, now, taken = fan_outs[-1].schedule, tx.now, 0
    if catch_up.moved_to and now > incurred_at + schedule.grace + schedule.stagger:
        now += through - incurred_at  # What the move jumped over came due with it, and is late too.
    assert schedule.group is not None
    tx.targets.lock(schedule.group, shared=True)
    present = tx.targets.find(schedule.group, (id for id, _ in catch_up.targets))
    for zone, part in _by_present_zone(catch_up, present):
        planned = plan(
            fan_outs,
            part.zone,
            now=now,
            limit=max(1, room // len(catch_up.targets)),
            pruned_through=row.pruned_through,
            missed_later=_missed_later(part, zone, schedule, timeline, tx.now),
        )
        owed = planned.owed
        if part.moved_to not in (None, zone):
            owed = _without_those_to_come(tx, owed, row.name, zone)
        firings = list(_firings_owed(part, owed, present, timeline))
        tx.firings.insert_counted(firings)
        if part.moved_to:
            _mark_as_planned(tx, firings)
        dropped += _drops(row.name, part, planned.dropped, present)
        if planned.cut_at is not None:
            tx.catch_ups.record(msgspec.structs.replace(part, after=planned.cut_at))
        taken += len(part.targets) * len(planned.owed)
    return taken


def _drops(
    name: str, catch_up: CatchUp, dropped: list[Dropped], present: dict[str, TargetRow]
) -> Iterator[Entry]:
    """Targets that moved took part all along, so a global follower misses what they miss."""
    for each in dropped:
        if ids := [id for id, takes_part_from in catch_up.targets if takes_part_from <= each.last]:
            which: dict[str, object] = {"ids": ids}
            if catch_up.moved_to and not present.keys().isdisjoint(ids):
                which["moved_from"] = catch_up.zone
            yield dropped_entry(name, each, targets=which)


def _mark_as_planned(tx: Transaction, firings: list[NewFiring]) -> None:
    """A move may empty the only zone that was to plan an occurrence. Followers still need it."""
    occurrences = sorted({(each.queue, each.occurrence_key, each.instant) for each in firings})
    tx.uncounted.add(NewList(*each, extent=Extent.PLANNED) for each in occurrences)


def _by_present_zone(catch_up: CatchUp, present: dict[str, TargetRow]) -> list[tuple[str, CatchUp]]:
    """Its targets may have moved again since."""
    by_zone: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for id, takes_part_from in catch_up.targets:
        by_zone[present[id].zone if id in present else catch_up.zone].append((id, takes_part_from))
    return [(zone, msgspec.structs.replace(catch_up, targets=by_zone[zone])) for zone in by_zone]


def _missed_later(
    catch_up: CatchUp, zone: str, schedule: Schedule, timeline: Timeline, now: int
) -> bool:
    """Whether an outage went on past the catch-up's end, by the clock of `zone`."""
    end = catch_up.through
    if schedule.rule.fixed_time and schedule.follows_targets:
        end = load_zone(zone).resolve(load_zone(catch_up.zone).reached(end))
    return any_missed(timeline.stretches(end, now), zone, now)


def _without_those_to_come(
    tx: Transaction, owed: list[Occurrence], schedule: str, zone: str
) -> list[Occurrence]:
    """A later move west, to `zone`, puts some of what an earlier move jumped over ahead again."""
    passed = [cursor.through for cursor in tx.cursors.of(schedule) if cursor.zone == zone]
    reached = load_zone(zone).reached(max([tx.now, *passed]))
    return [
        each
        for each in owed
        if not (each.schedule.rule.fixed_time and each.schedule.follows_targets)
        or each.schedule.rule.wall(each.instant, load_zone(each.zone)) <= reached
    ]


def _firings_owed(
    catch_up: CatchUp, owed: list[Occurrence], present: dict[str, TargetRow], timeline: Timeline
) -> Iterator[NewFiring]:
    for occurrence in owed:
        instant, rule = occurrence.instant, occurrence.schedule.rule
        if catch_up.moved_to and rule.fixed_time and occurrence.schedule.follows_targets:
            there = load_zone(catch_up.moved_to).resolve(
                rule.wall(instant, load_zone(catch_up.zone))
            )
            if there > catch_up.incurred_at:
                continue  # Still to come in the new zone.
            if timeline.dropped_in_one_pause(there, catch_up.incurred_at):
                continue
            occurrence = occurrence._replace(zone=catch_up.moved_to, instant=there)
        for id, takes_part_from in catch_up.targets:
            if id in present and takes_part_from <= instant:
                firing = NewFiring.of(occurrence, present[id])
                yield firing._replace(due_at=max(firing.due_at, catch_up.incurred_at))
