"""`duetime schedules pause`, `resume`, `backfill`, `retire` and `rewind`."""

import click

from duetime.app import App
from duetime.cli.database import announcing_creation
from duetime.cli.options import TIME, catch_up_options, chosen_catch_up, with_app, with_database
from duetime.cli.output import note, say
from duetime.operations.actions import control
from duetime.operations.actions.backfill import backfill as queue
from duetime.operations.context import local_actor
from duetime.operations.phrases import command
from duetime.operations.queries.recurrences import listing
from duetime.plurals import counted
from duetime.times import format_time


@click.command()
@click.argument("name")
@click.option("--reason", help="Kept in the ledger, and shown beside the schedule.")
@with_database
def pause(app: App, name: str, reason: str | None) -> None:
    """Stop planning and claiming. Running work finishes."""
    with announcing_creation(app._context):
        changed = app.pause(name, reason=reason)
    say(f"Paused {name}" if changed else f"{name} is already paused")
    if not control.has_had_a_runner(app._context):
        note(
            f"warning: no runner has put a schedule in force in {app._context.store.location}.\n"
            "  If one is running, this is the wrong database: give --db the one that it logs."
        )


@click.command()
@click.argument("name")
@catch_up_options
@with_database
def resume(app: App, name: str, catch_up: bool, drop_missed: bool) -> None:
    """End a pause."""
    choice = chosen_catch_up(catch_up, drop_missed)
    with announcing_creation(app._context):
        dropped = control.resume(app._context, name, local_actor(), choice)
    if dropped is None:
        say(f"{name} is not paused")
    elif catch_up:
        say(f"Resumed {name}. A runner will replay the instants of the pause.")
    elif not dropped:
        say(f"Resumed {name}")
    else:
        total = sum(entry.total or 0 for entry in dropped)
        is_counted = all(entry.total is not None for entry in dropped)
        instants = counted(total, "instant") if is_counted else "the instants of the pause"
        say(f"Resumed {name}, and dropped {instants} into the ledger")


@click.command()
@click.argument("name")
@click.option("--from", "start", type=TIME, required=True, help="Inclusive.")
@click.option("--to", "end", type=TIME, required=True, help="Inclusive.")
@click.option("--target", metavar="ID", help="For this target or recurrence only.")
@click.option("--force", is_flag=True, help="Even if that history has been pruned.")
@with_app
def backfill(app: App, name: str, start: int, end: int, target: str | None, force: bool) -> None:
    """Queue the past instants that have no firing, for a runner."""
    with announcing_creation(app._context):
        done = queue(app._context, name, start, end, local_actor(), target=target, force=force)
    if done.how_to_add_targets:
        say(f"{name} has no targets, so nothing was queued.\n  " + done.how_to_add_targets)
        return
    span = f"from {format_time(start)} to {format_time(done.through)}"
    if not done.instants:
        whom = "" if target is None else f" for {target}"
        say(f"{name} has no instants{whom} {span}")
        return
    taken = done.instants - done.queued
    besides = f"; {taken:,} already had a firing" if taken else ""
    say(f"Queued {done.summary} of {name} {span} for a runner{besides}")


@click.command()
@click.argument("name")
@with_database
def retire(app: App, name: str) -> None:
    """End a schedule that no runner declares any more."""
    with announcing_creation(app._context):
        cancelled = app.retire(name)
    say(f"Retired {name}, and cancelled {counted(cancelled, 'pending firing')}")
    if next(listing(app._context, name, None), None):
        note(
            "Its recurrences are kept, and fire again only if a runner declares it."
            f" `{command('recurrences', 'list', name)}` shows them."
        )
    if name in app._context.model.schedules:
        note(
            f"warning: the source still declares {name}, so it will come back when a runner"
            " declares it.\n  Remove it from the source, or pause it instead."
        )


@click.command()
@click.argument("name")
@with_database
def rewind(app: App, name: str) -> None:
    """Reopen the instants that a wrong clock passed over."""
    with announcing_creation(app._context):
        through = control.rewind(app._context, name, local_actor())
    if through is None:
        say(f"{name} is not planned into the future, so there is nothing to rewind")
    else:
        say(f"Rewound {name}: its instants after {format_time(through)} are open again")
