"""A schedule by any name that it has had, even if it is no longer in force."""

from datetime import datetime
from typing import NamedTuple

from duetime.model.declared import Model
from duetime.model.schedule import Schedule
from duetime.operations.queries.commands import command_of
from duetime.operations.queries.directory import find_schedule
from duetime.operations.queries.schedules import ScheduleView, view_of
from duetime.operations.records import optional_datetime
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import EARLIEST


class Known(NamedTuple):
    schedule: Schedule
    view: ScheduleView
    queue: str
    """The name under which it is stored."""
    in_use: bool = True
    """Whether it is declared here or in force. If not, this is its last definition."""
    retired_at: datetime | None = None


def find_known(model: Model, tx: Transaction | None, now: int, name: str) -> Known:
    """Raises UsageError if no schedule ever had that name."""
    declared = model.schedules
    if name not in declared:
        name = next((new for new, each in declared.items() if name in each.formerly), name)
    queue = tx.renames.resolve([name], declared)[name] if tx else name
    if tx and name not in declared:
        name = queue
        row = tx.schedules.get(queue)
        if row and name not in declared and not row.in_force and (last := _last_of(tx, row)):
            view = view_of(last, last, row, now, False, True, command_of(model, tx, name))
            return Known(last, view, queue, False, optional_datetime(row.retired_at))
    return Known(*find_schedule(model, tx, now, name), queue)


def _last_of(tx: Transaction, row: ScheduleRow) -> Schedule | None:
    """One that was only ever fired by hand has a definition, but no term."""
    terms = reversed(tx.schedules.timeline(row, EARLIEST).terms)
    in_force = next((term.schedule for term in terms if term.schedule), None)
    return in_force or tx.schedules.latest_definition(row.name)
