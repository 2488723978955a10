"""`duetime firings`."""

from dataclasses import fields

import click

from duetime.app import App
from duetime.cli.history import (
    explain_nothing,
    limit_option,
    print_firings,
    shown_at_most,
    time_taken,
)
from duetime.cli.options import TIME, json_option, with_database
from duetime.cli.output import cell, note, print_fields, print_json, say
from duetime.errors import UsageError
from duetime.operations.queries import firings as queries
from duetime.operations.queries.details import firing_details
from duetime.operations.records import PastAttempt
from duetime.plurals import counted
from duetime.status import Status
from duetime.work.payloads import plain_json


@click.group()
def firings() -> None:
    """Inspect, retry and cancel firings and durable timers."""


@firings.command("list")
@click.option("--schedule", metavar="NAME", help="A schedule, or timer:USE_CASE.")
@click.option("--target", metavar="ID", help="A tenant, an object or a recurrence's key.")
@click.option("--status", metavar="STATUS", help=f"One of {', '.join(Status)}.")
@click.option("--key", help="A timer's key.")
@click.option("--since", type=TIME, help="Instants from this time on.")
@click.option("--until", type=TIME, help="Instants up to and including this time.")
@click.option("--newest-first", is_flag=True, help="Reverse the order.")
@limit_option
@json_option
@with_database
def list_firings(
    app: App,
    schedule: str | None,
    target: str | None,
    status: str | None,
    key: str | None,
    since: int | None,
    until: int | None,
    newest_first: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """Firings, oldest first."""
    wanted = queries.filter_of(schedule, target, status, key, since, until)
    most = shown_at_most(limit, as_json)
    if most is None:
        print_json(queries.list_firings(app._context, wanted, newest_first=newest_first))
        return
    newest = queries.latest_firings(app._context, wanted, most + 1)
    shown = sorted(newest[:most], key=lambda firing: (firing.at, firing.id), reverse=newest_first)
    if as_json:
        print_json(iter(shown))
    elif shown:
        print_firings(shown)
        if len(newest) > most:
            note(f"These are the newest {most:,}. --limit N shows more.")
    else:
        explain_nothing(app, "No firings match.", schedule)
        if key is not None:
            note("--key is a timer's key. For a recurrence's, use --target.")


@firings.command()
@click.argument("id")
@json_option
@with_database
def show(app: App, id: str, as_json: bool) -> None:
    """One firing in full: its inputs, its output, and each attempt that failed."""
    details = firing_details(app._context, id)
    firing = details.firing
    if as_json:
        flat = {f.name: getattr(part, f.name) for part in (firing, details) for f in fields(part)}
        del flat["firing"]
        print_json(flat)
        return
    inputs = (details.inputs or {}).items()
    print_fields(
        [
            ("id", firing.id),
            ("status", firing.status),
            ("reason", firing.reason),
            ("schedule", firing.schedule),
            ("name", firing.name),
            ("key", firing.key),
            ("target", firing.target),
            ("work", details.work),
            ("command", firing.command),
            ("elevated", details.elevated or None),
            ("by hand", firing.manual or None),
            ("input", "\n".join(f"{name}: {plain_json(value)}" for name, value in inputs)),
            ("metadata", None if details.metadata is None else plain_json(details.metadata)),
            ("at", firing.at),
            ("due", firing.due_at if firing.due_at != firing.at else None),
            ("started", firing.started_at),
            ("took", time_taken(firing)),
            ("attempts", firing.attempts),
            ("next attempt", details.next_attempt_at),
            ("result", None if firing.result is None else plain_json(firing.result)),
            ("output", firing.output),
            ("logs", firing.logs),
            *((f"attempt {each.number}", _story(each)) for each in details.past_attempts),
        ]
    )


@firings.command()
@click.argument("id", required=False)
@click.option("--schedule", metavar="NAME", help="All the dead letters of this schedule.")
@click.option("--target", metavar="ID", help="With --schedule, only this target's.")
@with_database
def retry(app: App, id: str | None, schedule: str | None, target: str | None) -> None:
    """Give a dead or failed firing a fresh set of attempts."""
    if id is not None and schedule is None and target is None:
        say(f"{app.retry(id).id} is queued for a runner")
    elif id is None and schedule is not None:
        count = app.retry_dead(schedule, target=target)
        say(f"Queued {counted(count, 'dead letter')} of {schedule} for a runner")
    else:
        raise UsageError("give either a firing's ID, or --schedule NAME for all its dead letters")


@firings.command()
@click.argument("id")
@with_database
def cancel(app: App, id: str) -> None:
    """Cancel a pending firing or a dead letter, or ask a running one to stop."""
    firing = app.cancel_firing(id)
    is_running = firing.status is Status.RUNNING
    say(f"{id} is running, and has been asked to stop" if is_running else f"Cancelled {id}")


def _story(attempt: PastAttempt) -> str:
    where = f" on {attempt.runner}" if attempt.runner else ""
    return f"{attempt.outcome} at {cell(attempt.finished_at)}{where}\n{attempt.error or ''}"
