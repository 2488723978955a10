"""`duetime check`."""

import click

from duetime.app import App
from duetime.cli.options import json_option, notify_option, with_app
from duetime.cli.output import note, print_json, say
from duetime.errors import worded
from duetime.operations.json_forms import problem_json
from duetime.plurals import counted


@click.command()
@notify_option
@json_option
@with_app
def check(app: App, notify: tuple[str, ...] | None, as_json: bool) -> None:
    """Report every problem in the declarations. Touches no database."""
    problems = app.check(notify=notify)
    warnings = sum(problem.warning for problem in problems)
    errors = len(problems) - warnings
    names = [] if errors else list(app._context.model.schedules)
    if as_json:
        listed = list(map(problem_json, problems))
        print_json({"ok": not errors, "schedules": names, "problems": listed})
    else:
        for problem in problems:
            note(worded(problem, "cli") + "\n")
        besides = f", {counted(warnings, 'warning')}" if warnings else ""
        if errors:
            note(f"{counted(errors, 'problem')}{besides}")
        else:
            say(f"ok: {counted(len(names), 'schedule')}{besides}")
    if errors:
        raise click.exceptions.Exit(2)
