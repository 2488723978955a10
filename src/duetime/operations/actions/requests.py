"""What firing by hand and backfilling share: an operator asks for particular instants."""

import msgspec

from duetime.cadence import Rule, Zone
from duetime.engine.planning.tenant_reader import is_fresh, read_tenants
from duetime.errors import Advice, UsageError
from duetime.model.identity import is_extra
from duetime.model.planning import Occurrence
from duetime.model.recurrence import Mode, spans
from duetime.model.recurrence_planning import previous_instant
from duetime.model.schedule import Schedule, revision_of
from duetime.model.target import TENANTS, target_id
from duetime.operations import steps
from duetime.operations.context import AppContext
from duetime.operations.queries.recurrences import no_such_recurrence, row_of
from duetime.store.store import USER_TRANSACTION
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import format_time


def refresh_tenants(context: AppContext, schedule: Schedule, target: object) -> None:
    """Whoever asks may just have added one. A source is never read inside a transaction."""
    source = context.model.tenant_source
    if source and schedule.group == TENANTS and not _is_in_transaction(context):
        with context.store.read() as tx:
            is_known = target is not None and tx.targets.find(TENANTS, [target_id(target)])
            is_enough = is_known and is_fresh(tx)
        if not is_enough:
            with context.environment() as environment:
                read_tenants(context.store, source, environment.loop)


def as_stored(tx: Transaction, schedule: Schedule) -> Schedule:
    """Under the name that the database has for it, which stays so until the transaction ends."""
    tx.renames.lock(shared=True)
    [name] = tx.renames.resolve([schedule.name], {schedule.name: schedule}).values()
    return msgspec.structs.replace(schedule, name=name)


def _is_in_transaction(context: AppContext) -> bool:
    return bool(USER_TRANSACTION.get()) or context.store.is_joining()


def note_revision(tx: Transaction, schedule: Schedule) -> int:
    """Store this process's definition for its firings to refer to. It is not put in force."""
    definition = schedule.definition()
    revision = revision_of(definition)
    tx.schedules.add_revisions([(revision, schedule.name, definition)], seen=False)
    return revision


def require_group(schedule: Schedule) -> str:
    """For a request that names a target."""
    if schedule.group is None:
        raise UsageError(f"{schedule.name} is global, so it takes no target")
    return schedule.group


def find_target(tx: Transaction | None, schedule: Schedule, target: object) -> TargetRow:
    group, id = require_group(schedule), schedule.target_named(target)
    if not (row := tx and tx.targets.find(group, [id]).get(id)):
        raise UsageError(f"{schedule.name} has no {schedule.target_kind} {id!r}")
    return row


def for_target(
    tx: Transaction, schedule: Schedule, target: object
) -> tuple[Schedule, TargetRow | None]:
    """A recurrence lends the schedule its cadence, and passes for a target."""
    if not schedule.is_per_recurrence:
        schedule = msgspec.structs.replace(schedule, rule=tx.schedules.rule_in_effect(schedule))
        return schedule, None if target is None else find_target(tx, schedule, target)
    if target is None:
        raise UsageError(
            f"each recurrence of {schedule.name} has instants of its own, so name one by its key: "
            + steps.GIVE_THE_KEY
        )
    key = schedule.target_named(target)
    if not (row := row_of(tx, tx.recurrence_sets.get(schedule.name), key)):
        raise no_such_recurrence(schedule.name, key)
    return as_target(schedule, row)


def as_target(schedule: Schedule, row: RecurrenceRow) -> tuple[Schedule, TargetRow]:
    if not (rule := spans(row.versions)[-1].rule):  # This one knows its earlier holidays.
        raise UsageError(f"the cadence of {row.key} cannot be read. Put the recurrence again.")
    target = TargetRow(row.hash, row.key, row.zone, row.since, None, 0, None)
    return msgspec.structs.replace(schedule, rule=rule), target


def with_payload(firing: NewFiring, occurrence: Occurrence, row: RecurrenceRow) -> NewFiring:
    return firing._replace(payload=row.version.payload(previous_instant(occurrence)))


def lock_recurrence(tx: Transaction, name: str, key: str) -> RecurrenceRow:
    """Once it is removed, it gets no more firings."""
    recurrence_set = tx.recurrence_sets.get(name)
    row = recurrence_set and tx.recurrences.get(recurrence_set.id, key, lock=True)
    if not row or row.mode is Mode.REMOVED:
        raise no_such_recurrence(name, key)
    return row


def with_requested(row: RecurrenceRow, occurrence: Occurrence) -> RecurrenceRow:
    """The row, once it has that firing by hand."""
    instant, key = occurrence.instant, occurrence.occurrence_key
    last = row.last_key
    is_latest = last is None or key > last or is_extra(key) or is_extra(last)
    return msgspec.structs.replace(
        row,
        last_key=key if is_latest else last,
        requested_through=max(instant, row.requested_through or instant),
    )


def how_to_add_targets(group: str) -> str:
    if group == TENANTS:
        return Advice(
            "Add some with app.tenants.add or add_many, or declare @app.tenants.source.",
            cli="Add some with `duetime tenants add ID` or `import FILE`, or @app.tenants.source.",
        )
    return Advice(
        "Attach an object with app.lua.attach(object, path).",
        cli="Attach an object with `duetime lua parent OBJECT=PATH`.",
    )


def zones_of(tx: Transaction, schedule: Schedule, target: TargetRow | None) -> list[str]:
    """The zones in which the cadence is read for this request."""
    if not schedule.follows_targets or schedule.group is None:
        return [schedule.tz]
    return [target.zone] if target else tx.targets.zones(schedule.group)


def instants_asked_for(rule: Rule, zones: list[Zone], at: int | None, now: int) -> dict[Zone, int]:
    """`at`, in the zones that have such an instant. Without it, each zone's latest that is due."""
    latest = {zone: rule.before((now if at is None else at) + 1, zone) for zone in zones}
    return {zone: each for zone, each in latest.items() if each is not None and at in (None, each)}


def pruned_warning(tx: Transaction, name: str, instant: int) -> str | None:
    """Why that instant needs --force, if it does. Call with the schedule locked."""
    row = tx.schedules.get(name)
    if row is None or row.pruned_through is None or instant > row.pruned_through:
        return None
    return (
        f"the history of {name} is pruned through {format_time(row.pruned_through)}, so"
        f" {format_time(instant)} may already have run. If you are sure, "
        + Advice("pass force=True.", cli="add --force.", page="force it from the command line.")
    )
