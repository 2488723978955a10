"""Internal: the `duetime` command. Each command's module is imported only when it is asked for."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from duetime.cli.output import note
from duetime.errors import (
    NOTHING_WAS_RUN,
    AlreadyClaimed,
    DefinitionError,
    DuetimeError,
    StoreError,
    StoreUnavailable,
    UsageError,
    did_you_mean,
    worded,
)

__all__ = ["main"]

# The first that matches wins. Any other error is a failure, which is 1.
_EXIT_STATUSES = (
    (AlreadyClaimed, 3),
    (StoreUnavailable, 1),
    (DefinitionError | UsageError | StoreError, 2),
)
_INTERRUPTED = 128 + signal.SIGINT
_BROKEN_PIPE = 141


class _LazyGroup(click.Group):
    def __init__(self, *arguments: Any, homes: dict[str, str], **options: Any) -> None:
        """`homes` gives each command's place in this package, as "module:name"."""
        super().__init__(*arguments, **options)
        self._homes = homes

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*{**self._homes, **self.commands}]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in self._homes:
            return self.commands.get(cmd_name)
        module, _, name = self._homes[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"duetime.cli.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            hint = did_you_mean(args[0], names)
            if self is main and args[0] in _schedules.list_commands(ctx):
                hint = f"Did you mean `duetime schedules {args[0]}`?"
            ctx.fail(f"No such command {args[0]!r}. {hint}".strip())
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        option = args[0].partition("=")[0] if args else None
        if option in ("-s", "--source", "--db", "--crontab", "--json"):
            ctx.fail(f"{option} goes after the command's name: duetime schedules list {option} ...")
        return super().parse_args(ctx, args)


class _Duetime(_LazyGroup):
    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Otherwise Python would complain of what it cannot flush on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_BROKEN_PIPE)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            if os.environ.get("DUETIME_TRACEBACK"):
                raise
            note(_explain(error))
            ctx.exit(next((code for kind, code in _EXIT_STATUSES if isinstance(error, kind)), 1))


def _explain(error: Exception) -> str:
    text = worded(error, "cli")
    if isinstance(error, DefinitionError) and any(each.position for each in error.problems):
        return text
    if isinstance(error, DuetimeError | OSError):
        return text if text.startswith("duetime ") else f"duetime: {text}"
    if any(note.startswith(NOTHING_WAS_RUN) for note in getattr(error, "__notes__", ())):
        from duetime.engine.running.results import describe_error

        return describe_error(error)  # The user's own code, whose traceback is theirs to read.
    return (
        f"duetime: unexpected {type(error).__name__}: {error}\n"
        "  Set DUETIME_TRACEBACK=1 to see where it came from."
    )


@click.group(
    "duetime",
    cls=_Duetime,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    homes={
        "run": "run:run",
        "check": "check:check",
        "status": "status:status",
        "logs": "logs:logs",
        "report": "report:report",
        "alerts": "alerts:alerts",
        "simulate": "simulate:simulate",
        "web": "web:web",
        "firings": "firings:firings",
        "ledger": "ledger:ledger",
        "tenants": "tenants:tenants",
        "recurrences": "recurrences:recurrences",
        "lua": "lua:lua",
        "convert": "convert:convert",
        "db": "db:db",
    },
)
@click.version_option(package_name="duetime", message="duetime %(version)s")
def main() -> None:
    """A scheduler that accounts for every instant.

    \b
    Exit status:
      0  fine
      1  the work failed, or not ready
      2  wrong usage, or an invalid declaration
      3  the instant was already claimed
    """


@main.group(
    cls=_LazyGroup,
    homes={
        "list": "schedules:list_schedules",
        "show": "schedules:show",
        "next": "schedules:next_instants",
        "why": "why:why",
        "fire": "fire:fire",
        "pause": "control:pause",
        "resume": "control:resume",
        "backfill": "control:backfill",
        "retire": "control:retire",
        "rewind": "control:rewind",
    },
    name="schedules",
)
def _schedules() -> None:
    """Inspect schedules, fire them by hand and pause them."""
