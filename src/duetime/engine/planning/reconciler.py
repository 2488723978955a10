"""Putting in force the revisions that live runners declare."""

from duetime.cadence import AtStart
from duetime.cadence.full_text import cadence_in_full
from duetime.engine.planning import renaming
from duetime.engine.planning.drops import dropped_while_disabled, record_with_followers
from duetime.engine.planning.following import take_up
from duetime.model.declared import Model
from duetime.model.identity import extra_key
from duetime.model.planning import Occurrence
from duetime.model.schedule import Schedule, revision_of
from duetime.store.tables.command_lines import CommandLines
from duetime.store.tables.cursors import OWN_ZONE
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.formats import Format
from duetime.store.tables.ledger import Entry
from duetime.store.tables.runners import RunnerRow
from duetime.store.tables.schedules import ScheduleRow, parse_definition
from duetime.store.transaction import Transaction


def declare(tx: Transaction, runner: RunnerRow, model: Model, *, is_start: bool) -> None:
    """Enrol a runner with its definitions."""
    tx.schedules.lock_revisions()
    renaming.record_names(tx, model.schedules)
    definitions = {name: schedule.definition() for name, schedule in model.schedules.items()}
    revisions = {name: revision_of(text) for name, text in definitions.items()}
    if unseen := tx.schedules.unseen(revisions.values()):
        new = [(id, name, definitions[name]) for name, id in revisions.items() if id in unseen]
        tx.formats.require_for(model.schedules[name] for _, name, _ in new)
        tx.schedules.add_revisions(new, seen=True)
    if model.limits:
        tx.formats.require(Format.ORDER_AND_LIMITS, f"the limit {next(iter(model.limits))}")
    CommandLines(tx.session).store(model)
    tx.runners.enrol(runner, list(revisions.items()))
    reconcile(tx, runner.name, {revisions[name]: s for name, s in model.schedules.items()})
    if is_start:
        own = (each for each in model.schedules.values() if not each.after)
        at_start = [each for each in own if isinstance(each.rule, AtStart)]
        is_on = tx.schedules.lock(schedule.name for schedule in at_start)
        occurrences = [
            Occurrence(s, revisions[s.name], s.zone_for(None).name, tx.now, extra_key(tx.now))
            for s in at_start
            if is_on.get(s.name)
        ]
        insert_occurrences(tx, occurrences)


def insert_occurrences(tx: Transaction, occurrences: list[Occurrence]) -> None:
    """Make the firing of each global occurrence, and begin each fan-out."""
    if firings := [NewFiring.of(each) for each in occurrences if not each.schedule.group]:
        followed = {each.upstream for each in tx.followers.of({each.queue for each in firings})}
        tx.firings.insert([each for each in firings if each.queue not in followed])
        tx.firings.insert_counted([each for each in firings if each.queue in followed])
    tx.expansions.begin([each for each in occurrences if each.schedule.group])


def reconcile(tx: Transaction, actor: str, known: dict[int, Schedule] | None = None) -> None:
    """Call whenever a runner comes or goes. `known` saves reading those definitions back."""
    tx.schedules.lock_revisions()
    # A silent runner counts until it is given up: it may only have lost the database.
    renaming.follow_declarations(tx, actor)
    successions = tx.schedules.successions()
    if not successions:
        return
    known = known or {}
    successors = {
        each.revision: known.get(each.revision) or parse_definition(each.definition)
        for each in successions
    }
    zones = {}
    for group in sorted({s.group for s in successors.values() if s.group}):
        tx.targets.lock(group, shared=True)
        zones[group] = tx.targets.zones(group)
    names = [schedule.name for schedule in successors.values()]
    tx.schedules.lock(names)
    replaced = tx.schedules.named(each.name for each in successions if each.previous)
    if replaced:
        tx.cursors.hold(list(replaced))
    entries = [entry for row in replaced.values() for entry in dropped_while_disabled(tx, row)]
    for each in successors.values():
        entries.append(
            Entry("revised", each.name, _change(replaced.get(each.name), each, tx.now), actor)
        )
    record_with_followers(tx, entries)
    tx.schedules.begin_terms(
        [(s.name, id, s.group, int(s.enabled)) for id, s in successors.items()]
    )
    cursors = [(s.name, zone) for s in successors.values() for zone in _cursor_zones(s, zones)]
    tx.cursors.ensure(cursors, tx.now)
    tx.cursors.wake(names)
    afters = {each.name: each.after for each in successors.values()}
    stored_as = tx.renames.resolve(filter(None, afters.values()), {})
    tx.followers.set({name: stored_as.get(after or "") for name, after in afters.items()})
    for follower in tx.followers.all() if stored_as else ():
        if follower.name in afters:
            old = replaced.get(follower.name)
            take_up(tx, follower, old.in_force if old else None)


def _change(old: ScheduleRow | None, new: Schedule, now: int) -> str:
    if new.after:
        return f"{'changed' if old and old.in_force else 'new'}: after {new.after}"
    if not (old and old.in_force):
        return f"new: {cadence_in_full(new.rule)}"
    dates = new.rule.changed_dates(old.in_force.rule, now)
    calendar = f"; its calendar now {dates}" if dates else ""
    return f"changed: {cadence_in_full(new.rule)}{calendar}"


def _cursor_zones(schedule: Schedule, zones: dict[str, list[str]]) -> list[str]:
    """Recurrences are their own cursors. Their schedule's serves as the planner's lock."""
    if schedule.group and schedule.follows_targets and not schedule.is_per_recurrence:
        return zones[schedule.group]
    return [OWN_ZONE]
