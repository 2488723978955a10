"""`duetime alerts`."""

import click

from duetime.cli.options import json_option, notify_option
from duetime.cli.output import print_json, say
from duetime.monitoring.alerts.attach import send_test


@click.group()
def alerts() -> None:
    """Try the channels that alerts go to."""


@alerts.command()
@notify_option
@json_option
def test(notify: tuple[str, ...] | None, as_json: bool) -> None:
    """Send a test message to each URL. Exits 1 if any fails."""
    errors = send_test(notify)
    if as_json:
        print_json([{"channel": label, "error": error} for label, error in errors.items()])
    else:
        for label, error in errors.items():
            say(f"{label}: {f'failed: {error}' if error else 'sent'}")
    if any(errors.values()):
        raise click.exceptions.Exit(1)
