"""What the commands that list firings and ledger entries share."""

import click

from duetime.app import App
from duetime.cli.database import note_if_missing
from duetime.cli.output import note, print_commands, print_table
from duetime.durations import roughly
from duetime.errors import UsageError, gist, worded
from duetime.operations.actions.firings import require_queue
from duetime.operations.records import Firing
from duetime.status import Status

_IN_A_TABLE = 50
_MOST_FOR_SQL = 1 << 60
_LONGEST_NOTE = 80

limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    callback=lambda _context, _option, limit: limit and min(limit, _MOST_FOR_SQL),
    metavar="N",
    help=f"Only the newest N.  [default: {_IN_A_TABLE} in a table, all in JSON]",
)


def shown_at_most(limit: int | None, as_json: bool) -> int | None:
    return limit or (None if as_json else _IN_A_TABLE)


def explain_nothing(app: App, answer: str, schedule: str | None) -> None:
    """An empty list is no error, but a mistyped name or --db is often its cause."""
    note(answer)
    note_if_missing(app._context)
    try:
        if schedule is not None:
            require_queue(app._context, schedule)
    except UsageError as error:
        note("warning: " + worded(error, "cli"))


def print_firings(shown: list[Firing]) -> None:
    headers = ("id", "status", "attempts", "at", "took", "note")
    print_table(headers, map(_row, shown), optional=("note", "took", "at"))
    print_commands({firing.schedule or "": firing.command for firing in shown})


def _row(firing: Firing) -> tuple[object, ...]:
    timer = " for ".join(filter(None, (firing.use_case, firing.target))) if firing.use_case else ""
    remark = ": ".join(filter(None, (timer, gist(firing.error or "") or firing.reason)))
    if len(remark) > _LONGEST_NOTE:
        remark = f"{remark[: _LONGEST_NOTE - 3]}..."
    return firing.id, firing.status, firing.attempts, firing.at, time_taken(firing), remark


def time_taken(firing: Firing) -> str | None:
    if not (firing.started_at and firing.finished_at) or firing.status is Status.CANCELLED:
        return None
    return roughly(round((firing.finished_at - firing.started_at).total_seconds() * 1e6))
