"""The command lines behind made-up names: the source's if there is one, or else those stored."""

from typing import TYPE_CHECKING

from duetime.model.declared import Model

if TYPE_CHECKING:
    from duetime.store.transaction import Transaction


def command_of(model: Model, tx: "Transaction | None", name: str) -> str | None:
    from duetime.store.tables.command_lines import CommandLines

    if schedule := model.schedules.get(name):
        work = model.works.get(schedule.work)
        return work.shown_as if work else None
    return CommandLines(tx.session).get(name) if tx else None


def commands(model: Model, tx: "Transaction | None") -> dict[str, str]:
    """By schedule, for those that have one."""
    from duetime.store.tables.command_lines import CommandLines

    stored = CommandLines(tx.session).all() if tx else {}
    lines = stored | {name: command_of(model, None, name) for name in model.schedules}
    return {name: line for name, line in lines.items() if line}
