"""Renaming schedules, so that each is stored under the latest name that a runner declares.

`formerly` only records that some names are one schedule's. The name in force then follows the
runners as a revision does, so a rollback needs nothing of its own. Callers hold the lock on
revisions.
"""

from collections import defaultdict
from collections.abc import Mapping

from duetime.errors import Advice, DefinitionError
from duetime.model.schedule import Schedule
from duetime.model.target import TENANTS
from duetime.store.tables.formats import Format
from duetime.store.tables.ledger import Entry
from duetime.store.transaction import Transaction

FIRINGS_AT_ONCE = 2_000


def record_names(tx: Transaction, schedules: Mapping[str, Schedule]) -> None:
    """Record the names that an enrolling runner's schedules have had. Raises if they conflict."""
    _free_reused_names(tx, schedules)
    known = {name: row.queue for name, row in tx.renames.all().items()}
    for each in schedules.values():
        is_recorded = {known.get(name) for name in each.formerly} == {known.get(each.name, "")}
        if each.formerly and not is_recorded:
            _record(tx, each, schedules)


def follow_declarations(tx: Transaction, actor: str) -> None:
    """Call whenever a runner comes or goes."""
    if not tx.renames.all():
        return
    tx.renames.clear_superseded()
    if not (wanted := tx.renames.wanted()):
        return
    _lock_out_writers(tx, [old for old, _ in wanted])
    for old, new in wanted:
        tx.renames.move(old, new)
        tx.tallies.rename(old, new)
        tx.setbacks.rename(old, new)
    tx.ledger.record([Entry("renamed", new, f"formerly {old}", actor) for old, new in wanted])


def _record(tx: Transaction, schedule: Schedule, declared: Mapping[str, Schedule]) -> None:
    tx.renames.lock()
    name, known = schedule.name, tx.renames.all()
    names = [*schedule.formerly, name]
    stored = {each: each for each in tx.schedules.named(names)}
    stored |= {each: known[each].queue for each in names if each in known}
    if len(queues := sorted(set(stored.values()))) > 1:
        raise DefinitionError(
            f"{name} is formerly {', '.join(schedule.formerly)}, but {' and '.join(queues)} each"
            " have records of their own, which cannot be merged",
            "Take the old name out of formerly, and retire it with "
            + Advice("app.retire.", cli="`duetime schedules retire`."),
            schedule.position,
        )
    queue = queues[0] if queues else name
    places = {row.name: row.place for row in known.values() if row.queue == queue}
    if rival := next((each for each in places if each in declared and each != name), None):
        raise DefinitionError(
            f"{name} is formerly {', '.join(schedule.formerly)}, but that schedule has become"
            f" {rival}, which is still declared",
            f"Remove formerly from {name}, or remove {rival}.",
            schedule.position,
        )
    tx.formats.require(Format.RENAMES, f"formerly, on the schedule {name},")
    # Only a name that a runner goes by can be later than those that are known.
    for former in reversed(schedule.formerly):
        if former not in places:
            places[former] = min(places.values(), default=0) - 1
            tx.renames.add(former, queue, places[former])
    if name not in places:
        tx.renames.add(name, queue, max(places.values()) + 1)


def _free_reused_names(tx: Transaction, declared: Mapping[str, Schedule]) -> None:
    """A runner that declares two of one schedule's names means a new schedule by one of them."""
    by_queue = defaultdict(list)
    for row in tx.renames.all().values():
        if row.name in declared:
            by_queue[row.queue].append(row)
    for rows in by_queue.values():
        rows.sort(key=lambda row: (row.name == row.queue, row.place))
        for row in rows[:-1]:
            tx.renames.lock()
            while row.has_history and tx.renames.move_history(row, FIRINGS_AT_ONCE):
                pass
            tx.renames.forget(row.name)
            tx.schedules.ensure([row.name])


def _lock_out_writers(tx: Transaction, names: list[str]) -> None:
    """Wait for all who write under these names, in the order that docs/internals.md gives."""
    tx.renames.lock()
    tx.pruning.lock()
    for name in names:
        tx.expansions.lock(name)
    tx.targets.lock(TENANTS, shared=True)
    tx.schedules.lock(names)
    tx.cursors.hold(names)
