"""`duetime logs`."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, pairwise

import click

from duetime.app import App
from duetime.cli.database import note_if_missing
from duetime.cli.options import json_option, with_database
from duetime.cli.output import cell, note, print_json, say
from duetime.errors import gist
from duetime.operations.context import AppContext
from duetime.operations.queries.logs import look_again, newest_begun
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.work.command_output import news_in

_SECONDS_BETWEEN_LOOKS = 0.25


@click.command()
@click.argument("name")
@click.option("--target", metavar="ID", help="One tenant or object, or a recurrence's key.")
@click.option("--follow", "-f", is_flag=True, help="If it is running, go on until it ends.")
@json_option
@with_database
def logs(app: App, name: str, target: str | None, follow: bool, as_json: bool) -> None:
    """The output of a schedule's newest firing. NAME may also be timer:USE_CASE."""
    context = app._context
    firing = newest_begun(context, name, target)
    if firing is None:
        note(cell(f"No firing of {name}{f' for {target}' if target else ''} has begun."))
        note_if_missing(context)
        if as_json:
            print_json(None)
        return
    states = _followed(context, firing) if follow else iter([firing])
    if as_json:
        print_json(deque(states, maxlen=1)[0])
        return
    note(cell(f"{firing.id}, started {cell(firing.started_at)}"))
    if firing.command:
        note(cell(f"$ {firing.command}"))
    _print_ending(_print_output(firing, states), follow)


def _followed(context: AppContext, firing: Firing) -> Iterator[Firing]:
    yield firing
    is_running = firing.status is Status.RUNNING
    while is_running:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        firing, is_running = look_again(context, firing)
        yield firing


def _print_output(first: Firing, states: Iterator[Firing]) -> Firing:
    """Returns the last state."""
    seen, is_mid_line, stale = 0, False, None
    for previous, firing in pairwise(chain([first], states)):
        if firing.started_at != previous.started_at:
            say(end="\n" * is_mid_line)
            note(f"Attempt {firing.attempts} has begun.")
            seen, is_mid_line, stale = 0, False, firing.output
        if firing.status is Status.RUNNING and firing.output == stale:
            continue  # For a moment it still has the output of the attempt before.
        news, seen = news_in(firing.output or "", seen)
        if news:
            say(news, end="")
            sys.stdout.flush()
            is_mid_line = not news.endswith("\n")
    say(end="\n" * is_mid_line)
    return firing


def _print_ending(firing: Firing, was_followed: bool) -> None:
    if firing.status is Status.RUNNING:
        sys.stdout.flush()
        note("Its runner has fallen silent." if was_followed else "It is running. Try --follow.")
        return
    # A command's error only repeats the end of its output.
    texts = [firing.logs, None if firing.output else firing.error]
    for text in filter(None, texts):
        say(text.rstrip("\n"))
    sys.stdout.flush()
    status = "will be tried again" if firing.status is Status.PENDING else firing.status
    why = gist(firing.error) if firing.error and firing.output else firing.reason
    note(cell(f"{firing.id} {status}" + (f": {why}" if why else "")))
    if not firing.output and not any(texts):
        note("It left no output. A function's log is kept only under keep_logs.")
