"""`duetime check`."""

from typing import TYPE_CHECKING

import click

from duetime.cli.options import json_option, with_app
from duetime.cli.output import note, print_json, say
from duetime.errors import DefinitionError, Problem
from duetime.plurals import counted

if TYPE_CHECKING:
    from duetime.app import App


@click.command()
@json_option
@with_app
def check(app: "App", as_json: bool) -> None:
    """Report every problem in the declarations. Touches no database."""
    from duetime.operations.schedules import present
    from duetime.operations.source_warnings import warnings_about

    try:
        model = app._site.model
    except DefinitionError as error:
        names, problems = [], list(error.problems)
    else:
        names, problems = list(model.schedules), list(warnings_about(model, present(app._site)))
    warnings = sum(problem.warning for problem in problems)
    errors = len(problems) - warnings
    if as_json:
        print_json({"ok": not errors, "schedules": names, "problems": list(map(_json, problems))})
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


def _json(problem: Problem) -> dict[str, object]:
    file, line, column, *_ = problem.position or (None, None, None)
    return {
        "severity": "warning" if problem.warning else "error",
        "message": problem.message,
        "fix": problem.fix or None,
        "file": file,
        "line": line or None,
        "column": column or None,
    }
