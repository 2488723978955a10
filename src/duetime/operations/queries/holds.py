"""What holds a schedule's work back on purpose: an upstream, or a limit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from duetime.engine.planning.following import instant_of
from duetime.model.identity import FiringKey
from duetime.model.limits import Limit
from duetime.operations import steps
from duetime.plurals import counted
from duetime.status import Status
from duetime.store.reports.occurrences import OccurrenceQueries
from duetime.store.tables.followers import Follower
from duetime.store.tables.occurrences import OccurrenceRow
from duetime.store.transaction import Transaction
from duetime.times import format_time, to_datetime

_OCCURRENCES_READ = 20
_LISTED_FIRINGS_READ = 10_000


@dataclass(frozen=True, slots=True)
class LimitWait:
    message: str


@dataclass(frozen=True, slots=True)
class UpstreamWait:
    at: datetime
    message: str
    """Such as "waiting for bill: 3 of 10,000 are dead letters"."""
    advice: str
    upstream: str
    dead: int = 0
    """How many of the upstream's dead letters it waits for."""


def current_waits(
    tx: Transaction, *, upstreams: bool = True
) -> dict[str, LimitWait | UpstreamWait]:
    """By queue, the one that matters most."""
    waits: dict[str, LimitWait | UpstreamWait] = {}
    if held := holding_limits(tx, tx.limits.declared()):
        for head in tx.claims.queue_heads():
            if head.queue in held and head.wait <= 0:
                waits[head.queue] = LimitWait(f"waiting for {limits_in_words(held[head.queue])}")
    for follower in tx.followers.all() if upstreams else ():
        if found := waits_for_dead_letters(tx, follower) or waits_for_work(tx, follower):
            waits[follower.name] = found[0]
    return waits


def waits_of(tx: Transaction, follower: Follower) -> list[UpstreamWait]:
    """Newest first."""
    waits = waits_for_dead_letters(tx, follower) + waits_for_work(tx, follower)
    return sorted(waits, key=lambda wait: wait.at, reverse=True)


def waits_for_dead_letters(tx: Transaction, follower: Follower) -> list[UpstreamWait]:
    """Newest first. These end only when someone acts."""
    schedule, upstream = follower.schedule, follower.upstream
    if schedule.after_outcome != "completed":
        return []
    records = tx.occurrences.held_by_dead_letters(upstream, follower.since, _OCCURRENCES_READ)
    keys = [record.occurrence_key for record in records]
    found = OccurrenceQueries(tx.session).counts(upstream, keys, _LISTED_FIRINGS_READ)
    waits = []
    for record in records:
        key, at = record.occurrence_key, instant_of(schedule, record)
        counts = found[key].counts if key in found else record.counts
        if (dead := counts[Status.DEAD]) and not _has_fired(tx, follower, record):
            message = waiting_for(upstream, counts)
            advice = how_to_release(follower, at, None, dead)
            waits.append(UpstreamWait(to_datetime(at), message, advice, upstream, dead))
    return waits


def waits_for_work(tx: Transaction, follower: Follower) -> list[UpstreamWait]:
    """Newest first, for the upstream's latest occurrences that are under way."""
    upstream = follower.upstream
    keys = tx.occurrences.newest_keys(upstream, _OCCURRENCES_READ)
    found = OccurrenceQueries(tx.session).counts(upstream, keys, _LISTED_FIRINGS_READ)
    waits = []
    for _, (record, counts) in sorted(found.items(), reverse=True):
        if _is_under_way(record, counts) and not _has_fired(tx, follower, record):
            at = to_datetime(instant_of(follower.schedule, record))
            waits.append(UpstreamWait(at, waiting_for(upstream, counts), "", upstream))
    return waits


def _is_under_way(record: OccurrenceRow, counts: Counter[Status]) -> bool:
    if counts[Status.DEAD] or record.settled_at is not None:
        return False
    is_open = record.extent and not record.ended_at
    return bool(counts[Status.PENDING] or counts[Status.RUNNING] or is_open)


def _has_fired(tx: Transaction, follower: Follower, record: OccurrenceRow) -> bool:
    return tx.history.find(FiringKey(follower.name, record.occurrence_key, "")) is not None


def waiting_for(upstream: str, counts: Mapping[Status, int]) -> str:
    total, dead = sum(counts.values()), counts.get(Status.DEAD, 0)
    unfinished = counts.get(Status.PENDING, 0) + counts.get(Status.RUNNING, 0)
    if dead:
        which = "its firing" if total == 1 else f"{dead:,} of {total:,}"
        letters = "is a dead letter" if dead == 1 else "are dead letters"
        return f"waiting for {upstream}: {which} {letters}"
    if unfinished:
        which = "its firing" if total == 1 else f"{unfinished:,} of {total:,} so far"
        return f"waiting for {upstream}: {which} {'has' if unfinished == 1 else 'have'} not ended"
    return f"waiting for {upstream}: {counted(total, 'firing')} ended, and a zone has yet to fire"


def how_to_release(follower: Follower, at: int, target: str | None, dead: int) -> str:
    them = "it" if dead == 1 else "them"
    advice = f"Retry {them}: " + steps.retry_dead(follower.upstream, target)
    if follower.schedule.group and not target:
        return advice
    return (
        advice
        + f". Or run {follower.name} without {them}: "
        + steps.fire(follower.name, format_time(at), target)
    )


def holding_limits(tx: Transaction, declared: Mapping[str, list[Limit]]) -> dict[str, list[Limit]]:
    """By queue, the limits that have no room for it now."""
    held: dict[str, list[Limit]] = {}
    for limit, queues in _without_room(tx, declared):
        for queue in queues:
            held.setdefault(queue, []).append(limit)
    return held


def _without_room(
    tx: Transaction, declared: Mapping[str, list[Limit]]
) -> Iterator[tuple[Limit, list[str]]]:
    for name, usage in tx.limits.usage(declared).items() if declared else ():
        versions = declared[name]
        running = (
            tx.limits.count_running(versions) if any(v.max_concurrency for v in versions) else 0
        )
        full = [
            each
            for each in versions
            if (each.rate and usage.room(each.rate, tx.now) <= 0)
            or (each.max_concurrency and running >= each.max_concurrency)
        ]
        queues = sorted({queue for each in versions for queue in each.queues})
        # Between two claims there is room for a moment, though a queue is waiting for its turn.
        waiting = queues if full else [q for q in queues if usage.turns.get(q, 0) > tx.now]
        yield (full or versions)[0], waiting


def limits_in_words(limits: list[Limit]) -> str:
    return " and ".join(f"the limit {limit.name} ({limit})" for limit in limits)
