"""`manage.py duetime …`: the whole command line, on the project's app."""

import argparse
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from duetime.cli import main
from duetime.django.project import app

_PROGRAM = "manage.py duetime"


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
