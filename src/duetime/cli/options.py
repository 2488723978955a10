"""The options that commands share.

@click.command()
@json_option
@with_app
def example(app: App, as_json: bool) -> None: ...
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from functools import wraps
from typing import Any

import click

from duetime.cli.loading import load_app, project_app, without_broken_declarations
from duetime.durations import parse_duration
from duetime.errors import DefinitionError, UsageError
from duetime.operations.configuration import configured_sources
from duetime.store import Location
from duetime.times import parse_time

_Command = Callable[..., None]

_NO_SOURCE = """no source of schedules is given. Name one in any of these ways:
  -s PATH             a .py, .sched or .crontab file, a folder of them, or module:app
  --crontab FILE      a crontab of any name
  DUETIME_SOURCE      in the environment
  source = "PATH"     under [tool.duetime] in pyproject.toml"""


class _Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Text that becomes microseconds."""

    def __init__(self, name: str, parse: Callable[[str], int]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return self._parse(value)
        except (UsageError, DefinitionError) as error:
            self.fail(str(error), param, ctx)


TIME = _Parsed("time", parse_time)
DURATION = _Parsed("duration", parse_duration)

notify_option = click.option(
    "--notify",
    metavar="URL",
    multiple=True,
    callback=lambda _context, _option, urls: urls or None,
    help="Send alerts here; repeat it for more.  [env: DUETIME_NOTIFY]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_SHARED = (
    click.option(
        "-s",
        "--source",
        "sources",
        multiple=True,
        metavar="SOURCE",
        help="A .py, .sched or .crontab file, a folder, or module:app. May be repeated.",
    ),
    click.option("--db", metavar="DB", help="A SQLite file, or a postgresql:// URL."),
    click.option(
        "--crontab",
        "crontabs",
        multiple=True,
        metavar="FILE",
        help="A crontab of any name, or a folder such as /etc/cron.d.",
    ),
    click.option("--system", is_flag=True, help="The crontabs have a user column."),
    click.option("--no-migrate", is_flag=True, help="Never create or upgrade duetime's tables."),
)


def with_app(command: _Command) -> _Command:
    """Add the shared options, and pass the `app` that they describe. It must have a source.

    Problems in the declarations are raised by `app._context.model`, not here.
    """
    return _with_shared_options(command, needs_source=True)


def with_optional_source(command: _Command) -> _Command:
    """As `with_app`, for a command that can do without a source."""
    return _with_shared_options(command)


def with_database(command: _Command) -> _Command:
    """As `with_optional_source`, for a command that must work even if the source is broken."""
    return _with_shared_options(command, forgiving=True)


def catch_up_options(command: _Command) -> _Command:
    replay = "Replay the instants of the pause."
    drop = "Drop them. The default, except under run_all."
    command = click.option("--drop-missed", is_flag=True, help=drop)(command)
    return click.option("--catch-up", is_flag=True, help=replay)(command)


def chosen_catch_up(catch_up: bool, drop_missed: bool) -> bool | None:
    if catch_up and drop_missed:
        raise UsageError("choose one of --catch-up and --drop-missed")
    return catch_up if catch_up or drop_missed else None


def _with_shared_options(
    command: _Command, *, needs_source: bool = False, forgiving: bool = False
) -> _Command:
    @wraps(command)
    def with_options(
        sources: Sequence[str],
        db: str | None,
        crontabs: Sequence[str],
        system: bool,
        no_migrate: bool,
        **options: Any,
    ) -> None:
        project = project_app()
        if not sources and not crontabs and not project:
            sources = configured_sources()
            if needs_source and not sources:
                raise UsageError(_NO_SOURCE)
        location = None if db is None else Location(db)
        # What a source prints as it is imported must not spoil the JSON.
        with redirect_stdout(sys.stderr) if options.get("as_json") else nullcontext():
            app = load_app(sources, crontabs, system, project)
            app._context.location = location or app._context.location
            if forgiving:
                app = without_broken_declarations(app)
        if no_migrate:
            app._context.migrate = False
        try:
            command(app, **options)
        finally:
            # A project's app lives on, perhaps inside a test's simulation.
            if not project and (store := app._context.swap_store(None)):
                store.close()

    for option in reversed(_SHARED):
        with_options = option(with_options)
    return with_options
