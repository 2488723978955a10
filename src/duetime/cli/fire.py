"""`duetime schedules fire`."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from textwrap import indent

import click

from duetime.app import App
from duetime.app.logs import log_to_stderr
from duetime.cli.database import announcing_creation
from duetime.cli.options import TIME, json_option, with_app
from duetime.cli.output import note, print_json, progress, say
from duetime.operations.actions import by_hand
from duetime.operations.actions.by_hand import Fired
from duetime.operations.context import local_actor
from duetime.operations.phrases import command
from duetime.operations.records import Firing
from duetime.plurals import counted
from duetime.status import Status


@click.command()
@click.argument("name")
@click.option("--at", type=TIME, help="Another instant of the cadence, missed or coming.")
@click.option("--extra", is_flag=True, help="One more firing, now, outside the cadence.")
@click.option("--target", metavar="ID", help="For this target or recurrence only.")
@click.option("--detach", is_flag=True, help="Queue it for a runner, and do not wait.")
@click.option("--force", is_flag=True, help="Even if its history has been pruned.")
@json_option
@with_app
def fire(
    app: App,
    name: str,
    at: int | None,
    extra: bool,
    target: str | None,
    detach: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Claim the latest due instant, and run it here."""
    context = app._context
    fans_out = context.model.schedule(name).group is not None and target is None
    request = by_hand.FireRequest(name, local_actor(), at, extra, target, detach, force)
    with ExitStack() as stack:
        stack.enter_context(_sigterm_interrupts())
        stack.enter_context(announcing_creation(context))
        if as_json:
            stack.enter_context(redirect_stdout(sys.stderr))
        advance = stack.enter_context(progress(name)) if fans_out else lambda done, total: None
        _log_all_but_outcomes()
        try:
            fired = by_hand.fire(
                context, request, lambda f: advance(f.counts.total() + f.passed_over, f.targets)
            )
        except KeyboardInterrupt:
            listing = command("firings", "list", "--schedule", name)
            note(f"Interrupted. `{listing}` shows what was claimed.")
            raise
    if as_json:
        counts = dict(fired.counts)
        print_json({"counts": counts, "passed_over": fired.passed_over, "firings": fired.firings})
    else:
        for firing in fired.firings:
            _tell(firing, detach)
        if fans_out:
            _summarise(name, fired, detach)
    outcomes = {status for status, count in fired.counts.items() if count}
    if not detach and outcomes - {Status.COMPLETED, Status.SKIPPED}:
        raise click.exceptions.Exit(1)


def _tell(firing: Firing, detach: bool) -> None:
    match firing.status:
        case _ if detach:
            outcome = "is queued for a runner"
        case Status.PENDING if firing.reason:
            outcome = f"was {firing.reason}; a runner will run it then"
        case Status.PENDING if not firing.attempts:
            outcome = "is queued for a runner, since its limit has no room"
        case Status.PENDING:
            outcome = f"failed on attempt {firing.attempts}; a runner will retry it"
        case Status.DEAD:
            outcome = "failed, and is now a dead letter"
        case Status.RUNNING:
            outcome = "is now running elsewhere"
        case Status.SKIPPED | Status.CANCELLED:
            outcome = f"was {firing.status}: {firing.reason}"
        case _:
            outcome = firing.status
    say(f"{firing.id} {outcome}")
    if firing.error:
        say(indent(firing.error.rstrip(), "  "))
    if firing.status is Status.DEAD:
        say(f"To try again: duetime firings retry {firing.id}")


def _summarise(name: str, fired: Fired, detach: bool) -> None:
    pending = "queued for a runner" if detach else "left for a runner (failed, snoozed or limited)"
    parts = [
        f"{count:,} {pending if status is Status.PENDING else status}"
        for status in Status
        if (count := fired.counts[status])
    ]
    if fired.passed_over:
        parts.append(
            f"{fired.passed_over:,} passed over (already claimed, or not owed this instant)"
        )
    say(f"{name}, {counted(fired.targets, 'target')}: {', '.join(parts)}")


def _log_all_but_outcomes() -> None:
    """The work's own log is shown. How each attempt went is printed instead."""

    def is_news(record: logging.LogRecord) -> bool:
        is_ours = record.name == "duetime"  # Not "duetime.lua", through which modules speak.
        return not is_ours or (record.levelno >= logging.WARNING and not hasattr(record, "status"))

    if not logging.getLogger("duetime").hasHandlers():
        log_to_stderr()
        logging.root.handlers[0].addFilter(is_news)


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
