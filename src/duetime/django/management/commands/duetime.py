"""`manage.py duetime …`: the whole command line, on the project's app."""

import argparse
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import click
from django.core.management import BaseCommand, CommandError, CommandParser

from duetime.cli import main
from duetime.cli.convert import convert as convert_crontab
from duetime.cli.output import note, say
from duetime.cli.recurrences import recurrences
from duetime.django.project import app

_PROGRAM = "manage.py duetime"


@main.command()
@click.argument("crontab", required=False)
@click.option("--system", is_flag=True, help="The crontab has a user column.")
@click.option("--celery-beat", is_flag=True, help="Read django-celery-beat's tables.")
@click.option(
    "--recurrences",
    "shared_tasks",
    multiple=True,
    metavar="TASK",
    help="Give this task one per_recurrence schedule for all its rows. May be repeated.",
)
@click.pass_context
def convert(
    ctx: click.Context,
    crontab: str | None,
    system: bool,
    celery_beat: bool,
    shared_tasks: tuple[str, ...],
) -> None:
    """Print a crontab or django-celery-beat's rows as schedules.

    A crontab becomes a schedule file. The rows become a schedules.py, and the exit status is 1 if
    any could not be carried over.
    """
    if shared_tasks and not celery_beat:
        ctx.fail("--recurrences goes with --celery-beat.")
    if crontab is not None and not celery_beat:
        ctx.invoke(convert_crontab, crontab=crontab, system=system)
        return
    if crontab is not None or system or not celery_beat:
        ctx.fail("Give either a crontab, or --celery-beat alone.")
    from duetime.django.celery_beat import convert_tables

    source, notes, is_complete = convert_tables(shared_tasks)
    # As bytes if it can be, so that the file is UTF-8 whatever the locale.
    click.echo(source.encode() if hasattr(sys.stdout, "buffer") else source, nl=False)
    note("\n".join(notes))
    ctx.exit(0 if is_complete else 1)


@recurrences.command("import-celery-beat")
@click.argument("task")
@click.option("--schedule", metavar="NAME", help="If you have renamed it.  [default: TASK]")
@click.pass_context
def import_celery_beat(ctx: click.Context, task: str, schedule: str | None) -> None:
    """Put a task's django-celery-beat rows as recurrences.

    `convert --celery-beat --recurrences TASK` prints their schedule. The exit status is 1 if any
    row could not be carried over.
    """
    from duetime.django.celery_beat.importing import import_rows

    summary, notes, is_complete = import_rows(app, task, schedule or task)
    for line in notes:
        note(line)
    say(summary)
    ctx.exit(0 if is_complete else 1)


class Command(BaseCommand):
    help = "Run, inspect and operate the project's schedules and timers."
    requires_system_checks = ()  # A mistake elsewhere must not put the pause out of reach.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def run_from_argv(self, argv: list[str]) -> None:
        """Django has already acted on these two. All the rest is ours, --help included."""
        djangos = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        djangos.add_argument("--settings")
        djangos.add_argument("--pythonpath")
        main(djangos.parse_known_args(argv[2:])[1], _PROGRAM, obj=app)

    def handle(self, *args: str, **options: Any) -> None:
        """For `call_command`."""
        stdout, stderr = options.get("stdout", sys.stdout), options.get("stderr", sys.stderr)
        try:
            with redirect_stdout(stdout), redirect_stderr(stderr):
                main(args, _PROGRAM, obj=app)
        except SystemExit as exit:
            if isinstance(status := exit.code, int) and status:
                raise CommandError(f"duetime exited with {status}", returncode=status) from None
