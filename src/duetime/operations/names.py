"""Finding a schedule or a use case by any name that it has had.

A source may be ahead of the database, if no runner has made its rename yet, or behind it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from duetime.errors import DefinitionError, UsageError
from duetime.model.declared import Model
from duetime.model.identity import is_timer_queue
from duetime.operations.context import AppContext

if TYPE_CHECKING:
    from duetime.store.transaction import Transaction

ScheduleOrFunction = str | Callable[..., object]
"""A schedule's name, or a function that exactly one schedule runs."""


def name_of(context: AppContext, schedule: object) -> str:
    if isinstance(schedule, str):
        return schedule
    if callable(schedule):
        return context.usable_model.name_of_schedule_running(schedule)
    kind = type(schedule).__name__
    raise UsageError(f"a schedule is given by its name or its function, not by {kind}")


def stored_name(context: AppContext, tx: "Transaction | None", name: str) -> str:
    return tx.renames.resolve([name], _model(context).schedules)[name] if tx else name


def declared_names(model: Model, tx: "Transaction | None") -> dict[str, str]:
    """By its stored name, what the source calls each schedule that it declares."""
    stored_as = tx.renames.resolve(model.schedules, model.schedules) if tx else {}
    return {stored_as.get(name, name): name for name in model.schedules}


def hold_name(context: AppContext, tx: "Transaction", name: str) -> str:
    """The stored name, which then stays so until the transaction ends."""
    tx.renames.lock(shared=True)
    return stored_name(context, tx, name)


def queues_of(context: AppContext, tx: "Transaction", name: str) -> list[str]:
    """Where the firings of a schedule, or of "timer:NAME", are."""
    if is_timer_queue(name):
        return _model(context).timer_queues(name)
    return tx.renames.queues_of(stored_name(context, tx, name))


def _model(context: AppContext) -> Model:
    """The records can be read whatever is wrong with the source."""
    with suppress(DefinitionError):
        return context.model
    return Model({}, {})
