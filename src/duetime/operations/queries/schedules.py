"""Schedules as users see them: what the source declares, with what the database knows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from duetime.cadence.full_text import holidays_of
from duetime.clock import SYSTEM_CLOCK
from duetime.durations import format_duration, parse_duration
from duetime.errors import StoreUnavailable
from duetime.model.declared import unknown_schedule
from duetime.model.planning import instants
from duetime.model.schedule import Schedule, revision_of
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries.coming import Coming
from duetime.operations.queries.commands import commands
from duetime.status import Status
from duetime.times import LATEST, parse_time, to_datetime

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays
    from duetime.store.tables.schedules import ScheduleRow
    from duetime.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class ScheduleView:
    """Durations are text, such as "1h30m"."""

    name: str
    formerly: tuple[str, ...]
    cadence: str
    holidays: "Holidays | None"
    on_holiday: str | None
    after: str | None
    """Its upstream, whose cadence it then shows."""
    after_outcome: str | None
    description: str
    tz: str
    own_zone: str | None
    """That of a rule's TZID. It wins over `tz`, and the description names it."""
    scope: str
    work: str
    inputs: dict[str, str]
    on_misfire: str
    on_overlap: str
    on_crash: str
    retry: dict[str, int | str]
    stagger: str | None
    min_interval: str | None
    """Of a schedule with recurrences."""
    grace: str
    start_within: str | None
    timeout: str | None
    max_concurrency: int | None
    limit: str | None
    keep_completed: str | None
    keep_finished: str | None
    """None leaves it to the app."""
    run_as_sudo: bool
    systems: tuple[str, ...]
    doc: str
    enabled: bool
    paused: bool | None
    """None when there is no database to ask."""
    paused_at: datetime | None
    paused_by: str | None
    pause_reason: str | None
    declared: bool
    """False for one that is in force in the database, and is not in this source."""
    deployed: bool | None
    """Whether this very definition is the one in force."""
    declared_at: str | None
    next_at: datetime | None
    """In UTC for `tz target`."""
    ended: bool
    """Whether its cadence has run out."""
    command: str | None = None
    """What a job with a made-up name runs, with secrets hidden."""

    @property
    def switch(self) -> str:
        """The kill switch in a word: on, paused, disabled, ended or unknown."""
        if not self.enabled:
            return "disabled"
        if self.ended and not self.paused:
            return "ended"
        return {None: "unknown", True: "paused", False: "on"}[self.paused]


@dataclass(frozen=True, slots=True)
class ScheduleList:
    schedules: list[ScheduleView]
    unreachable: StoreUnavailable | None
    """Why the database did not answer, if it did not."""
    aliases: dict[str, str]
    """For each name that a renamed schedule has had, the one that it is listed under."""

    def named(self, name: str) -> ScheduleView:
        by_name = {view.name: view for view in self.schedules}
        name = self.aliases.get(name, name)
        if name not in by_name:
            raise unknown_schedule(name, by_name)
        return by_name[name]


def list_schedules(context: AppContext) -> ScheduleList:
    """Those declared here in their own order, then those only stored. Writes nothing."""
    declared, now = context.model.schedules, present(context)
    rows, unreachable, stored_as = None, None, {name: name for name in declared}
    aliases = {former: name for name in declared for former in declared[name].formerly}
    effective: dict[str, Schedule] = {}
    lines = commands(context.model, None)
    try:
        with context.store.peek() as tx:
            if tx:
                lines = commands(context.model, tx)
                rows, now = {row.name: row for row in tx.schedules.all()}, tx.now
                stored_as = tx.renames.resolve(declared, declared)
                listed_as = {stored: name for name, stored in stored_as.items()}
                for name, row in tx.renames.all().items():
                    aliases[name] = listed_as.get(row.queue, row.queue)
                in_force = {name: s for name, row in rows.items() if (s := row.in_force)}
                known = in_force | {stored_as[name]: each for name, each in declared.items()}
                effective = {name: in_effect(tx, each, name) for name, each in known.items()}
    except StoreUnavailable as error:
        unreachable = error
    stored = dict(rows or {})

    def view(schedule: Schedule, name: str, is_declared: bool) -> ScheduleView:
        row, timed = stored.pop(name, None), effective.get(name, schedule)
        line = lines.get(schedule.name)
        return view_of(schedule, timed, row, now, is_declared, rows is not None, line)

    views = [view(each, stored_as[name], True) for name, each in declared.items()]
    views += [view(s, row.name, False) for row in list(stored.values()) if (s := row.in_force)]
    return ScheduleList(views, unreachable, aliases)


def pruned_counts(context: AppContext, queue: str) -> dict[Status, int]:
    """How many of its firings have ever been pruned. Writes nothing."""
    with context.store.peek() as tx:
        return tx.tallies.get(stored_name(context, tx, queue)).totals if tx else {}


def present(context: AppContext, tx: "Transaction | None" = None) -> int:
    """The time by the database's clock or, with no `tx`, by this process's or a simulation's."""
    if tx:
        return tx.now
    store = context.root._store  # Not `.store`, which would make one and import its driver.
    return parse_time(((store and store.clock) or SYSTEM_CLOCK).time())


def in_effect(tx: "Transaction | None", schedule: Schedule, stored_as: str) -> Schedule:
    """With the instants that runners go by: a change of holidays may leave one on its old date."""
    if not (tx and schedule.rule.has_business_days):
        return schedule
    return replace(schedule, rule=tx.schedules.rule_in_effect(replace(schedule, name=stored_as)))


def as_deployed(context: AppContext, schedule: Schedule) -> Schedule:
    """As `in_effect`. Only business days make it ask the database, which need not answer."""
    if schedule.rule.has_business_days:
        with suppress(StoreUnavailable), context.store.peek() as tx:
            return in_effect(tx, schedule, stored_name(context, tx, schedule.name))
    return schedule


def coming_of(schedule: Schedule, after: int, count: int, target_zone: str | None = None) -> Coming:
    found = coming_instants(schedule, after, target_zone)
    return Coming.of(found, count, schedule.rule, schedule.zone_for(target_zone))


def coming_instants(
    schedule: Schedule, after: int, target_zone: str | None = None
) -> Iterator[int]:
    """A schedule with `tz target` is read in UTC unless `target_zone` is given."""
    return instants(schedule.rule, schedule.zone_for(target_zone), after, LATEST)


def coming_for_target(
    context: AppContext, schedule: Schedule, after: int, target: object
) -> Iterator[int]:
    """For a tenant, an object or a recurrence. With no target, as `coming_instants`."""
    from duetime.operations.queries import recurrences

    schedule = as_deployed(context, schedule)
    if target is None:
        return coming_instants(schedule, after)
    if schedule.is_per_recurrence:
        return recurrences.instants_of(context, schedule.name, schedule.target_named(target), after)
    return coming_instants(schedule, after, zone_of_target(context, schedule, target))


def zone_of_target(context: AppContext, schedule: Schedule, target: object) -> str:
    """Raises UsageError if the schedule has no such target. Writes nothing."""
    from duetime.operations.actions.requests import find_target

    with context.store.peek() as tx:
        return find_target(tx, schedule, target).zone


def view_of(
    schedule: Schedule,
    timed: Schedule,
    row: "ScheduleRow | None",
    now: int,
    declared: bool,
    has_database: bool,
    command: str | None,
) -> ScheduleView:
    """`timed` is the schedule as `in_effect` gives it."""
    holidays, on_holiday = holidays_of(schedule.rule)
    retry, paused_at = schedule.retry, row.paused_at if row else None
    is_in_force = row is not None and row.revision == revision_of(schedule.definition())
    next_at = next(coming_instants(timed, now), None)
    return ScheduleView(
        name=schedule.name,
        formerly=schedule.formerly,
        cadence=schedule.rule.text,
        holidays=holidays,
        on_holiday=on_holiday,
        after=schedule.after,
        after_outcome=schedule.after_outcome if schedule.after else None,
        description=_description(schedule),
        tz=schedule.tz,
        own_zone=zone.name if (zone := schedule.rule.own_zone) else None,
        scope=schedule.scope,
        work=str(schedule.work),
        inputs=dict(schedule.inputs),
        on_misfire=schedule.on_misfire,
        on_overlap=schedule.on_overlap,
        on_crash=schedule.on_crash,
        retry={
            "max_attempts": retry.max_attempts,
            "backoff": retry.backoff,
            "delay": format_duration(parse_duration(retry.delay)),
            "max_delay": format_duration(parse_duration(retry.max_delay)),
            "on_failure": retry.on_failure,
        },
        stagger=_duration(schedule.stagger or None),
        min_interval=_duration(schedule.min_interval if schedule.is_per_recurrence else None),
        grace=format_duration(schedule.grace),
        start_within=_duration(schedule.start_within),
        timeout=_duration(schedule.timeout),
        max_concurrency=schedule.max_concurrency,
        limit=schedule.limit,
        keep_completed=_duration(schedule.keep_completed),
        keep_finished=_duration(schedule.keep_finished),
        run_as_sudo=schedule.run_as_sudo,
        systems=schedule.systems,
        doc=schedule.doc,
        enabled=schedule.enabled,
        paused=paused_at is not None if has_database else None,
        paused_at=None if paused_at is None else to_datetime(paused_at),
        paused_by=row.paused_by if row else None,
        pause_reason=row.pause_reason if row else None,
        declared=declared,
        deployed=is_in_force if has_database else None,
        declared_at=str(schedule.position) if schedule.position else None,
        next_at=None if next_at is None else to_datetime(next_at),
        ended=next_at is None and timed.has_ended(now),
        command=command,
    )


def _description(schedule: Schedule) -> str:
    words = schedule.rule.describe()
    if not schedule.after:
        return words
    return f"After {schedule.after} has {schedule.after_outcome}: {words[0].lower()}{words[1:]}"


def _duration(micros: int | None) -> str | None:
    return None if micros is None else format_duration(micros)
