"""Dropped instants, which are dropped for every follower too."""

from collections.abc import Iterator, Sequence

import msgspec

from duetime.model.identity import WIDEST_ZONES, instant_with_key, occurrence_key_of
from duetime.model.planning import drop as drop_instants
from duetime.model.schedule import Schedule
from duetime.model.target import has_emptied
from duetime.store.reports.instants import InstantQueries
from duetime.store.tables.followers import Follower
from duetime.store.tables.ledger import WHILE_DISABLED, Entry, LedgerRow, dropped_entry
from duetime.store.tables.occurrences import Extent, OccurrenceRow
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.tables.targets import TakingPart
from duetime.store.transaction import Transaction
from duetime.times import EARLIEST


def record_with_followers(tx: Transaction, entries: Sequence[Entry]) -> None:
    """Enter these in the ledger. What they drop is dropped all the way downstream."""
    while entries:
        tx.ledger.record(entries)
        drops = [entry for entry in entries if entry.kind == "dropped"]
        followers = tx.followers.of({entry.schedule or "" for entry in drops}) if drops else []
        entries = [each for follower in followers for each in _inherited(tx, follower, drops)]


def dropped_while_disabled(tx: Transaction, row: ScheduleRow) -> list[Entry]:
    """For when the revision in force is about to end."""
    if row.enabled:
        return []
    since = tx.schedules.timeline(row, 0).terms[-1].since
    return dropped_since(tx, row, since, WHILE_DISABLED, None, enabled=False)


def dropped_since(
    tx: Transaction,
    row: ScheduleRow,
    since: int | None,
    reason: str,
    actor: str | None,
    *,
    enabled: bool = True,
) -> list[Entry]:
    """The ledger's record of a schedule's instants until now, in each of its zones.

    They count from `since` or, without it, from as far as each cursor has come.
    """
    entries: list[Entry] = []
    for cursor in tx.cursors.of(row.name):
        start = cursor.through if since is None else since
        for term in tx.schedules.timeline(row, start).terms_within(start, tx.now):
            if cursor.serves(term.schedule) and term.schedule.enabled == enabled:
                rule, zone = term.schedule.rule, term.schedule.zone_for(cursor.zone)
                for dropped in drop_instants(rule, zone, term.after, term.through, reason):
                    entries.append(dropped_entry(row.name, dropped, zone=cursor.zone, actor=actor))
    return entries


def _inherited(tx: Transaction, follower: Follower, drops: list[Entry]) -> Iterator[Entry]:
    schedule, upstream = follower.schedule, tx.schedules.latest_definition(follower.upstream)
    assert upstream is not None
    zones = tx.targets.zones(upstream.group) if upstream.group else []
    spans: set[tuple[int, int]] = set()
    for drop in drops:
        if drop.schedule != follower.upstream or drop.first is None or drop.last is None:
            continue
        why = f"its upstream {follower.upstream} dropped it: {drop.detail}"
        entry = drop._replace(schedule=follower.name, detail=why, targets=_named_targets(drop))
        if schedule.group:
            yield entry
        elif _is_missed(drop, zones):
            first, last = (
                _read_as(schedule, upstream, _zone_of(drop), t) for t in (drop.first, drop.last)
            )
            # Each zone drops the same dates.
            recorded = InstantQueries(tx.session).drops_covering(follower.name, first)
            known = spans | {(each.first or first, each.last or first) for each in recorded}
            if not any(start <= first and last <= end for start, end in known):
                spans.add((first, last))
                yield entry._replace(first=first, last=last, zone=None, targets=None)


def _read_as(follower: Schedule, upstream: Schedule, zone: str | None, instant: int) -> int:
    if follower.tz != "UTC" or not upstream.rule.fixed_time:
        return instant
    return upstream.rule.wall(instant, upstream.zone_for(zone))


def lacks_targets(tx: Transaction, row: ScheduleRow, record: OccurrenceRow) -> bool:
    """Whether a target that takes part in it has no firing."""
    schedule = row.in_force
    assert schedule is not None and schedule.group is not None
    group, key = schedule.group, record.occurrence_key
    # A request is for the targets of its time, however old the instant.
    added_by = record.began_at if record.extent == Extent.REQUESTED else EARLIEST
    zones = [
        TakingPart(group, name, instant, added_by)
        for name in tx.targets.zones(group)
        if (instant := instant_with_key(schedule.rule, key, schedule.zone_for(name))) is not None
    ]
    if not any(row.is_pruned(each.instant) for each in zones):
        return any(tx.targets.any_without_firing(each, record.schedule, key) for each in zones)
    # Only counts are left, in which a target that has since been removed can stand in for another.
    return record.counts.total() - record.removed < sum(map(tx.targets.count_taking_part, zones))


def drop_for_global_followers(tx: Transaction, upstream: str, drop: Entry) -> None:
    """Enter it for those that lack it, as they do if its zone had no targets at the time."""
    for follower in tx.followers.of([upstream]):
        if follower.schedule.group:
            drop_for_global_followers(tx, follower.name, drop)
        else:
            inherited = _inherited(tx, follower, [drop._replace(schedule=upstream)])
            record_with_followers(tx, list(inherited))


def dropped_part(tx: Transaction, schedule: Schedule, record: OccurrenceRow) -> Entry | None:
    """The ledger's drop of a zone of a fan-out, or of a part of one, cut to that one instant."""
    assert schedule.group is not None
    zones, rule = tx.targets.zones(schedule.group), schedule.rule
    for drop in InstantQueries(tx.session).drops_covering(
        schedule.name, record.instant, WIDEST_ZONES
    ):
        zone, ends = schedule.zone_for(_zone_of(drop)), (drop.first or 0, drop.last or 0)
        first, last = (occurrence_key_of(rule, instant, zone) for instant in ends)
        if first <= record.occurrence_key <= last and _is_missed(drop, zones):
            at = instant_with_key(rule, record.occurrence_key, zone) or record.instant
            whom = drop.zone, _named_targets(drop)
            return Entry("dropped", schedule.name, drop.detail, drop.actor, at, at, 1, *whom)
    return None


def _is_missed(drop: Entry | LedgerRow, zones: list[str]) -> bool:
    """Not if it is for a zone that has emptied, or for targets that came too late."""
    if _named_targets(drop):
        return _zone_of(drop) is not None
    return not has_emptied(drop.zone, zones)


def _zone_of(drop: Entry | LedgerRow) -> str | None:
    """The zone whose instants these are. A drop for targets that moved names the one they left."""
    return drop.zone or msgspec.json.decode(drop.targets or "{}").get("moved_from")


def _named_targets(drop: Entry | LedgerRow) -> str | None:
    return drop.targets if "ids" in msgspec.json.decode(drop.targets or "{}") else None
