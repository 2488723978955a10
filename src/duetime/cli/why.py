"""`duetime schedules why`."""

import click

from duetime.app import App
from duetime.cli.options import TIME, json_option, with_database
from duetime.cli.output import cell, print_fields, print_json, print_table, say
from duetime.errors import gist
from duetime.operations.explain.why import Explanation, explain
from duetime.times import format_time


@click.command()
@click.argument("name")
@click.option("--at", type=TIME, help="Any time. By default, the latest due instant.")
@click.option("--target", metavar="ID", help="One tenant or object, or a recurrence's key.")
@json_option
@with_database
def why(app: App, name: str, at: int | None, target: str | None, as_json: bool) -> None:
    """Say what became of an instant, and why."""
    (print_json if as_json else _print)(explain(app._context, name, at, target))


def _print(answer: Explanation) -> None:
    whom = f" for {answer.target}" if answer.target else ""
    verdict = answer.verdict.replace("_", " ")
    say(cell(f"{answer.schedule} at {format_time(answer.at)}{whom}: {verdict}"))
    if answer.command:
        say(f"  $ {cell(answer.command)}")
    say(f"  {cell(answer.message)}")
    if answer.advice:
        say(f"  {cell(answer.advice)}")
    if firing := answer.firing:
        say()
        print_fields(
            [
                ("firing", firing.id),
                ("due", firing.due_at),
                ("started", firing.started_at),
                ("finished", firing.finished_at),
                ("attempts", firing.attempts or None),
                ("error", firing.error),
            ]
        )
    if firings := answer.not_completed:
        total = answer.not_completed_count
        share = f" ({len(firings)} of {total:,})" if total > len(firings) else ""
        say(f"\nNot completed{share}:")
        print_table(
            ("target", "status", "attempts", "why"),
            (
                (f.target, f.status, f.attempts, gist(f.error) if f.error else f.reason)
                for f in firings
            ),
        )
