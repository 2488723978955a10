"""`duetime status`."""

import click

from duetime.app import App
from duetime.cli.database import note_if_missing
from duetime.cli.options import json_option, with_database
from duetime.cli.output import cell, print_json, print_noted_table, say
from duetime.operations.phrases import command
from duetime.operations.queries.overview import Overview, Standing, Trouble
from duetime.plurals import counted, some_of


@click.command()
@json_option
@with_database
def status(app: App, as_json: bool) -> None:
    """Each schedule's last outcome and next instant, failing ones first."""
    found = app.overview()
    note_if_missing(app._context)
    (print_json if as_json else _print)(found)


def _print(found: Overview) -> None:
    if found.live:
        say(cell(f"{counted(len(found.runners), 'live runner')}: {some_of(found.runners)}"))
    else:
        say("No runner is live, so nothing fires. Start one with `duetime run`.")
    if found.schedules:
        say()
        rows = [(_row(each), _notes(each)) for each in found.schedules]
        print_noted_table(("name", "last", "at", "next"), rows)
    for name, trouble in found.failing_use_cases.items():
        say(f"\nuse case {cell(name)}\n  {cell(_failing(trouble))}")
    failing = [each.name for each in found.schedules if each.failing]
    failing += [f"timer:{name}" for name in found.failing_use_cases]
    if failing:
        say(f"\n{len(failing):,} failing. For the output: {cell(command('logs', failing[0]))}")


def _row(each: Standing) -> tuple[object, ...]:
    last = "failing" if each.failing else "running" if each.running else each.last
    is_off = each.switch not in ("on", "unknown")
    # The last outcome's instant would be taken for that of the one that runs.
    at = None if last == "running" else each.last_at
    return each.name, last, at, each.switch if is_off else each.next_at


def _notes(each: Standing) -> list[str]:
    notes = (
        each.command and f"$ {each.command}",
        each.failing and _failing(each.failing),
        each.waiting,
    )
    return [note for note in notes if note]


def _failing(trouble: Trouble) -> str:
    whom = f" for {trouble.target}" if trouble.target else ""
    return f"failing{whom} since {cell(trouble.since)}: {trouble.error}"
