"""`duetime ledger`."""

import click

from duetime.app import App
from duetime.cli.history import explain_nothing, limit_option, shown_at_most
from duetime.cli.options import json_option, with_database
from duetime.cli.output import cell, note, print_json, print_table
from duetime.operations.records import LedgerEntry


@click.command()
@click.option("--schedule", metavar="NAME")
@limit_option
@json_option
@with_database
def ledger(app: App, schedule: str | None, limit: int | None, as_json: bool) -> None:
    """Dropped instants, revisions, and who did what."""
    entries = list(app.ledger(schedule))
    shown = entries[-(shown_at_most(limit, as_json) or 0) :]
    if as_json:
        print_json(iter(shown))
    elif shown:
        print_table(("when", "kind", "schedule", "detail", "by"), map(_row, shown), optional=["by"])
        if len(shown) < len(entries):
            note(f"These are the newest {len(shown):,} of {len(entries):,}. --limit N shows more.")
    else:
        explain_nothing(app, "No entries match.", schedule)


def _row(entry: LedgerEntry) -> tuple[object, ...]:
    span = " to ".join(dict.fromkeys(cell(end) for end in (entry.first, entry.last) if end))
    if span and entry.count and entry.count > 1:
        span = f"{entry.count:,} from {span}"
    if span and entry.zone:
        span += f" in {entry.zone}"
    detail = f"{span}: {entry.detail}" if span else entry.detail
    return entry.recorded_at, entry.kind, entry.schedule, detail, entry.actor
