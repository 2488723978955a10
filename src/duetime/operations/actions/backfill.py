"""Queueing a past range of a schedule's instants, for runners to run."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from duetime.errors import UsageError
from duetime.model.identity import Origin, occurrence_key_of
from duetime.model.planning import Occurrence, instants
from duetime.operations.actions import requests
from duetime.operations.context import AppContext
from duetime.plurals import counted
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import Entry
from duetime.times import format_time

_MOST_INSTANTS = 100_000
_AT_ONCE = 5_000


class Backfilled(NamedTuple):
    instants: int
    """In the range, counted once for each zone of a fan-out."""
    queued: int
    """Those that had no firing yet. A whole fan-out is sorted out as it expands."""
    through: int
    summary: str = ""
    """What was queued, such as "2 instants in each of 3 zones"."""
    how_to_add_targets: str = ""
    """Set when the cadence is read in its targets' zones, and there is no target."""


def backfill(
    context: AppContext,
    name: str,
    start: int,
    end: int,
    actor: str,
    *,
    target: object = None,
    force: bool = False,
) -> Backfilled:
    """Both ends are inclusive. Instants still to come are left to the planner."""
    schedule = context.model.schedule(name)
    if end < start:
        raise UsageError(f"the range ends at {format_time(end)}, before it begins")
    requests.refresh_tenants(context, schedule, target)
    with context.store.transaction() as tx:
        if start > tx.now:
            raise UsageError(
                f"{format_time(start)} is still to come, and a backfill is of the past"
            )
        end, schedule = min(end, tx.now), requests.as_stored(tx, schedule)
        name = schedule.name
        only = None if target is None else requests.find_target(tx, schedule, target)
        revision = requests.note_revision(tx, schedule)
        rule = schedule.rule
        zones = [schedule.zone_for(zone) for zone in requests.zones_of(tx, schedule, only)]
        if schedule.group and not zones:
            how = requests.how_to_add_targets(schedule.group)
            return Backfilled(0, 0, end, how_to_add_targets=how)
        wanted = (
            Occurrence(
                schedule,
                revision,
                zone.name,
                t,
                occurrence_key_of(rule, t, zone),
                Origin.BACKFILLED,
            )
            for zone in zones
            for t in instants(rule, zone, start - 1, end)
        )
        owed = list(islice(wanted, _MOST_INSTANTS + 1))
        if len(owed) > _MOST_INSTANTS:
            raise UsageError(
                f"a backfill takes at most {_MOST_INSTANTS:,} instants. Split the range."
            )
        if not owed:
            return Backfilled(0, 0, end)
        tx.schedules.lock([name])
        first, last = min(o.instant for o in owed), max(o.instant for o in owed)
        if not force and (warning := requests.pruned_warning(tx, name, first)):
            raise UsageError(warning)
        queued = len(owed)
        if schedule.group and not only:
            tx.expansions.begin(owed)
        else:
            chunks = (owed[i : i + _AT_ONCE] for i in range(0, len(owed), _AT_ONCE))
            queued = sum(len(tx.firings.insert([NewFiring.of(o, only) for o in c])) for c in chunks)
        summary = _summary(queued, Counter(occurrence.zone for occurrence in owed))
        detail = f"{summary} queued" + (f" for {only.id}" if only else "")
        tx.ledger.record([Entry("backfilled", name, detail, actor, first, last, queued)])
    context.nudge()
    return Backfilled(len(owed), queued, end, summary)


def _summary(queued: int, by_zone: Counter[str]) -> str:
    if len(by_zone) == 1:
        return counted(queued, "instant")
    fewest, most = min(by_zone.values()), max(by_zone.values())
    at_least = f"{fewest:,} to " if fewest < most else ""
    return f"{at_least}{counted(most, 'instant')} in each of {len(by_zone):,} zones"
