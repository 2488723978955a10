"""`duetime run`."""

import logging

import click

from duetime.app import App
from duetime.app.hangups import holding_hangups
from duetime.app.hosting import RunnerOptions
from duetime.app.logs import log_to_stderr
from duetime.cadence import CadenceWarning
from duetime.cli.options import DURATION, notify_option, with_app
from duetime.cli.reload import reloadable
from duetime.engine.log import log, log_warning
from duetime.errors import Advice, DuetimeError, Problem, UsageError, worded


@click.command()
@click.option("--for", "duration", type=DURATION, help="Stop after this long, such as 10s.")
@click.option("--once", is_flag=True, help="Run what is due now, wait for it, and stop.")
@click.option("--concurrency", type=int, metavar="N", help="Firings at once.  [default: 16]")
@click.option("--lease", type=DURATION, help="Silence before others take over.  [default: 30s]")
@click.option("--drain", type=DURATION, help="Wait for running work on stopping.  [default: 25s]")
@click.option("--trust-clock", is_flag=True, help="Believe a clock that has leapt over 400 days.")
@click.option("--log-format", type=click.Choice(["text", "json"], case_sensitive=False))
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)
)
@click.option("--ping", metavar="URL", help="Request this URL regularly while healthy.")
@click.option("--listen", metavar="[HOST:]PORT", help="Serve health checks and metrics here.")
@notify_option
@reloadable
@holding_hangups()
@with_app
def run(
    app: App,
    duration: int | None,
    once: bool,
    concurrency: int | None,
    lease: int | None,
    drain: int | None,
    trust_clock: bool,
    log_format: str | None,
    log_level: str | None,
    ping: str | None,
    listen: str | None,
    notify: tuple[str, ...] | None,
) -> None:
    """Plan and run firings, until stopped.

    SIGHUP reloads schedule files, crontabs and Lua, while running work goes on.
    """
    if once and duration is not None:
        raise UsageError("choose one of --once and --for")
    # The runner itself logs those of cadences, however it is started.
    warnings = [each for each in app._context.model.warnings if type(each) is not CadenceWarning]
    if log_format or log_level or not log.hasHandlers():
        level = logging.getLevelNamesMapping()[(log_level or "info").upper()]
        log_to_stderr(as_json=log_format == "json", level=level)
    logger = logging.getLogger("duetime")
    logger.addFilter(_in_our_terms)
    click.get_current_context().call_on_close(lambda: logger.removeFilter(_in_our_terms))
    for warning in warnings:
        log_warning(warning)
    options = RunnerOptions(trust_clock=trust_clock, ping=ping, listen=listen, notify=notify)
    if concurrency is not None:
        options["concurrency"] = concurrency
    if lease is not None:
        options["lease"] = f"{lease}us"
    if drain is not None:
        options["drain"] = f"{drain}us"
    app.run(once=once, duration=None if duration is None else f"{duration}us", **options)


def _in_our_terms(record: logging.LogRecord) -> bool:
    """Have the runner's log advise flags and commands, and not Python's calls."""
    if type(record.args) is tuple:
        record.args = tuple(
            worded(each, "cli") if isinstance(each, Advice | DuetimeError | Problem) else each
            for each in record.args
        )
    return True
