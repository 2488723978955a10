"""`duetime check`."""

import click

from duetime.app import App
from duetime.cli.options import json_option, with_app
from duetime.cli.output import note, print_json, say
from duetime.errors import DefinitionError
from duetime.operations.json_forms import problem_json
from duetime.operations.queries.schedules import present
from duetime.operations.readiness.source_warnings import warnings_about
from duetime.plurals import counted


@click.command()
@json_option
@with_app
def check(app: App, as_json: bool) -> None:
    """Report every problem in the declarations. Touches no database."""
    try:
        model = app._context.model
    except DefinitionError as error:
        names, problems = [], list(error.problems)
    else:
        names, problems = list(model.schedules), list(warnings_about(model, present(app._context)))
    warnings = sum(problem.warning for problem in problems)
    errors = len(problems) - warnings
    if as_json:
        listed = list(map(problem_json, problems))
        print_json({"ok": not errors, "schedules": names, "problems": listed})
    else:
        for problem in problems:
            note(f"{problem}\n")
        besides = f", {counted(warnings, 'warning')}" if warnings else ""
        if errors:
            note(f"{counted(errors, 'problem')}{besides}")
        else:
            say(f"ok: {counted(len(names), 'schedule')}{besides}")
    if errors:
        raise click.exceptions.Exit(2)
