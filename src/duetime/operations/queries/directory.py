"""Schedules a page at a time, so that ten thousand cost little more than fifty."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from duetime.model.declared import Model, unknown_schedule
from duetime.model.schedule import Schedule
from duetime.operations.names import declared_names
from duetime.operations.queries.commands import command_of
from duetime.operations.queries.paging import numbered_page
from duetime.operations.queries.recent import OccurrenceSummary, recent_outcomes
from duetime.operations.queries.schedules import ScheduleView, in_effect, view_of
from duetime.operations.records import optional_datetime
from duetime.store.reports.names import ScheduleNames
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.transaction import Transaction

_PAGE_SIZE = 50
_OUTCOMES_A_SCHEDULE = 20


@dataclass(frozen=True, slots=True)
class Listed:
    schedule: ScheduleView
    next_at: datetime | None
    """For `tz target`, the soonest among its targets' zones. For recurrences, see `next_due`."""
    recent: list[OccurrenceSummary]


@dataclass(frozen=True, slots=True)
class Directory:
    total: int
    matching: int
    page: int
    pages: int
    items: list[Listed]


def directory(
    model: Model,
    tx: Transaction | None,
    now: int,
    search: str = "",
    page: int = 1,
    first: Sequence[str] = (),
) -> Directory:
    """Those declared here or in force, whose names hold each word of `search`.

    Those in `first` come in that order, and the rest by name.
    """
    names = schedule_names(model, tx)
    words = search.casefold().split()
    found = [name for name in names if all(word in name.casefold() for word in words)]
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(first))}
    found.sort(key=lambda name: (ranks.get(name, len(ranks)), name.casefold(), name))
    shown, page, pages = numbered_page(found, page, _PAGE_SIZE)
    items = listed(model, tx, now, shown)
    return Directory(len(names), len(found), page, pages, items)


def schedule_names(model: Model, tx: Transaction | None) -> set[str]:
    """Those declared here or in force."""
    stored = ScheduleNames(tx.session).all() if tx else {}
    in_force = {name for name, is_in_force in stored.items() if is_in_force}
    return {*model.schedules, *in_force.difference(declared_names(model, tx))}


def listed(
    model: Model,
    tx: Transaction | None,
    now: int,
    names: list[str],
    outcomes: int = _OUTCOMES_A_SCHEDULE,
) -> list[Listed]:
    stored_as = tx.renames.resolve(names, model.schedules) if tx else {}
    zones_of = cache(lambda group: tx.targets.zones(group) if tx else [])
    items = []
    for schedule, view in look_up(model, tx, now, names):
        name, next_at = stored_as.get(view.name, view.name), view.next_at
        if schedule.is_per_recurrence:
            next_at = next_due(tx, name)
        elif schedule.group and schedule.follows_targets:
            zones = map(schedule.zone_for, zones_of(schedule.group))
            coming = (schedule.rule.after(now, zone) for zone in zones)
            next_at = optional_datetime(min(filter(None, coming), default=None)) or next_at
        recent = recent_outcomes(tx, name, outcomes) if tx else []
        items.append(Listed(view, next_at, recent))
    return items


def next_due(tx: Transaction | None, name: str) -> datetime | None:
    """When a runner must next attend to one of its recurrences. Past, if runners are behind."""
    if not (tx and (recurrence_set := tx.recurrence_sets.get(name))):
        return None
    return optional_datetime(RecurrenceQueries(tx.session).next_wake(recurrence_set.id))


def find_schedule(
    model: Model, tx: Transaction | None, now: int, name: str
) -> tuple[Schedule, ScheduleView]:
    """As `in_effect` gives it. Raises UsageError unless it is declared here or in force."""
    if found := look_up(model, tx, now, [name]):
        return found[0]
    raise unknown_schedule(name, sorted(schedule_names(model, tx)))


def look_up(
    model: Model, tx: Transaction | None, now: int, names: list[str]
) -> list[tuple[Schedule, ScheduleView]]:
    """As `find_schedule`, for those that it would find."""
    stored_as = tx.renames.resolve(names, model.schedules) if tx else {}
    rows = tx.schedules.named(stored_as.values()) if tx else {}
    found = []
    for name in names:
        row, declared = rows.get(stored_as.get(name, name)), model.schedules.get(name)
        if schedule := declared or (row.in_force if row else None):
            timed = in_effect(tx, schedule, stored_as.get(name, name))
            line = command_of(model, tx, name) if schedule.work.kind == "command" else None
            view = view_of(schedule, timed, row, now, bool(declared), tx is not None, line)
            found.append((timed, view))
    return found
