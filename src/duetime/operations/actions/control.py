"""Pausing, resuming, retiring and rewinding schedules. Each enters the ledger."""

from typing import NamedTuple

from duetime.engine.planning.drops import (
    dropped_since,
    dropped_while_disabled,
    record_with_followers,
)
from duetime.engine.running.results import storable
from duetime.errors import UsageError
from duetime.model.declared import Model, unknown_schedule
from duetime.operations import steps
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.context import AppContext
from duetime.operations.names import hold_name, stored_name
from duetime.operations.phrases import by_whom_and_why
from duetime.plurals import counted
from duetime.store.states import State
from duetime.store.tables.cursors import Cursor
from duetime.store.tables.ledger import Entry
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import format_time


class Retirement(NamedTuple):
    is_retired: bool = False
    must_wait: bool = False
    cancelled: int = 0
    """Pending firings."""


def pause(
    context: AppContext,
    name: str,
    actor: str,
    reason: str | None = None,
    confirmation: Confirmation | None = None,
) -> bool:
    """False if it was paused already."""
    require_known(context, name)
    reason = storable(str(reason)) if reason else None
    with (confirmation or Confirmation()).transaction(context.store) as tx:
        name = hold_name(context, tx, name)
        if _locked(tx, name).paused_at is not None:
            return False
        tx.schedules.pause(name, actor, reason)
        tx.ledger.record([Entry("paused", name, reason or "no reason given", actor)])
    return True


def resume(
    context: AppContext,
    name: str,
    actor: str,
    catch_up: bool | None = None,
    confirmation: Confirmation | None = None,
) -> list[Entry] | None:
    """Returns the ranges that it dropped, or None if the schedule was not paused."""
    require_known(context, name)
    with (confirmation or Confirmation()).transaction(context.store) as tx:
        declared, name = context.model.schedules.get(name), hold_name(context, tx, name)
        row = _locked(tx, name)
        if row.paused_at is None:
            return None
        schedule = row.in_force or declared
        if catch_up is None and schedule and schedule.on_misfire == "run_all":
            raise UsageError(
                f"{name} has on_misfire run_all, so say what becomes of its instants since"
                f" {format_time(row.paused_at)}: " + steps.CATCH_UP_OR_DROP
            )
        why = f"paused {by_whom_and_why(row)}"
        dropped = [] if catch_up else dropped_since(tx, row, row.paused_at, why, actor)
        how = "replaying the paused instants" if catch_up else "dropping the paused instants"
        record_with_followers(tx, [*dropped, Entry("resumed", name, how, actor)])
        if schedule and schedule.after and not catch_up:
            tx.firings.skip_released_since(name, row.paused_at, why)
        tx.schedules.resume(name, replay=bool(catch_up))
        tx.cursors.wake([name])
    context.nudge()
    return dropped


def retire(context: AppContext, name: str, actor: str) -> int:
    """End a schedule that no runner declares. Returns how many pending firings it cancelled."""
    require_known(context, name)
    with context.store.transaction() as tx:
        tx.schedules.lock_revisions()
        if (stored := stored_name(context, tx, name)) != name:
            raise UsageError(
                f"{name} and {stored} are one schedule, renamed, so no orphan is left to retire."
                f" To end the schedule itself, retire {stored}."
            )
        tx.expansions.lock(name)
        row = _locked(tx, name)
        if runners := tx.runners.declaring(name):
            raise UsageError(
                f"{name} is still declared by {', '.join(runners)}."
                " Remove it from the source and deploy, or pause it instead."
            )
        if row.retired_at is not None:
            raise UsageError(f"{name} was already retired at {format_time(row.retired_at)}")
        return _end(tx, row, actor)


def is_in_use(tx: Transaction, name: str) -> bool:
    """Whether a live runner declares the schedule, or a firing of it is running."""
    return bool(tx.runners.declaring(name) or tx.claims.count_running(name))


def retire_removed(tx: Transaction, name: str, model: Model, actor: str) -> Retirement:
    """Retire a schedule that a reload has taken out of `model`, but never cancel running work."""
    tx.schedules.lock_revisions()
    is_renamed = tx.renames.resolve([name], model.schedules)[name] != name
    if is_renamed or name in model.schedules or not tx.schedules.get(name):
        return Retirement()
    tx.expansions.lock(name)
    if (row := _locked(tx, name)).revision is None:
        return Retirement()  # Another runner was first.
    if is_in_use(tx, name):
        return Retirement(must_wait=True)
    return Retirement(is_retired=True, cancelled=_end(tx, row, actor, "removed by a reload; "))


def rewind(context: AppContext, name: str, actor: str) -> int | None:
    """Reopen the instants that a wrong clock passed over. Those that ran keep their records.

    Returns the time after which they are open, or None if no cursor was in the future.
    """
    require_known(context, name)
    with context.store.transaction() as tx:
        name = hold_name(context, tx, name)
        tx.expansions.lock(name)
        chain = with_followers(tx, name)
        for each in sorted(chain):
            tx.occurrences.lock(each)
        row = _locked(tx, name)
        ahead = [cursor for cursor in tx.cursors.of(name) if cursor.through > tx.now]
        if not ahead:
            return None
        terms = tx.schedules.timeline(row, 0).terms
        accounted_for = (
            min(terms[0].since, tx.now),
            tx.firings.last_instant_by(name, tx.now),
            tx.ledger.last_dropped_by(name, tx.now),
        )
        through = max(time for time in accounted_for if time is not None)
        tx.schedules.forget_the_future(name)
        for each in chain:
            tx.ledger.void_drops_after(each, tx.now)
            tx.firings.forget_unrun_future(each)
            tx.occurrences.reopen_the_future(each)
        tx.expansions.finish([e.seq for e in tx.expansions.of(name) if e.instant > tx.now])
        if recurrences := tx.recurrence_sets.get(name):
            tx.recurrences.rewind(recurrences.id, through)
        tx.cursors.move([Cursor(name, cursor.zone, through, tx.now) for cursor in ahead])
        furthest = max(cursor.through for cursor in ahead)
        detail = f"from {format_time(furthest)} to {format_time(through)}"
        tx.ledger.record([Entry("rewound", name, detail, actor)])
    context.nudge()
    return through


def has_had_a_runner(context: AppContext) -> bool:
    """Judged by schedules in force, since firing by hand leaves a heartbeat too."""
    with context.store.peek() as tx:
        return tx is not None and any(row.revision is not None for row in tx.schedules.all())


def require_known(context: AppContext, name: str) -> None:
    """Here or in the database. Checked first, so that a typing mistake creates no database."""
    if name not in context.model.schedules:
        with context.store.peek() as tx:
            stored = [row.name for row in tx.schedules.all()] if tx else []
            is_known = stored_name(context, tx, name) in stored
        if not is_known:
            raise unknown_schedule(name, [*context.model.schedules, *stored])


def _end(tx: Transaction, row: ScheduleRow, actor: str, preface: str = "") -> int:
    """Retire a schedule that is locked. Returns how many pending firings that cancelled."""
    name, why = row.name, f"retired by {actor}"
    unfinished = tx.expansions.of(name)
    cut_short = [
        Entry("dropped", name, f"{why} in mid-fan-out", actor, e.instant, e.instant, 1, e.zone)
        for e in unfinished
    ]
    unplanned = dropped_since(tx, row, None, why, actor) + dropped_while_disabled(tx, row)
    cancelled = tx.firings.end_unstarted(name, State.CANCELLED, why)
    detail = f"{preface}{counted(cancelled, 'pending firing')} cancelled"
    record_with_followers(tx, [*cut_short, *unplanned, Entry("retired", name, detail, actor)])
    tx.expansions.finish([expansion.seq for expansion in unfinished])
    tx.firings.cancel_running(name, actor)
    tx.runners.undeclare(name)
    tx.catch_ups.remove(name)
    tx.cursors.remove(name)
    tx.followers.set({name: None})
    tx.schedules.begin_terms([(name, None, None, 1)])
    return cancelled


def with_followers(tx: Transaction, name: str) -> set[str]:
    names = {name}
    while more := {each.name for each in tx.followers.of(names)} - names:
        names |= more
    return names


def _locked(tx: Transaction, name: str) -> ScheduleRow:
    tx.schedules.ensure([name])
    tx.schedules.lock([name])
    tx.cursors.hold([name])
    row = tx.schedules.get(name)
    assert row is not None
    return row
