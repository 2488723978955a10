"""`duetime simulate`."""

from collections.abc import Mapping, Sequence

import click

from duetime.app import App
from duetime.cadence.full_text import cadence_in_full
from duetime.cli.old_source import read_schedules
from duetime.cli.options import TIME, json_option, with_app
from duetime.cli.output import cell, print_json, print_table, say
from duetime.errors import UsageError
from duetime.model.schedule import Schedule
from duetime.operations.forecast import simulate as operation
from duetime.operations.forecast.simulate import Change, Forecast, Outlook
from duetime.plurals import counted
from duetime.times import parse_time

_INSTANTS_LISTED = 10


@click.command()
@click.option("--from", "start", type=TIME, required=True, help="The first moment.")
@click.option("--to", "end", type=TIME, required=True, help="The last moment.")
@click.option(
    "--outage", "outages", multiple=True, metavar="T..T", help="No runner is up. May be repeated."
)
@click.option(
    "--against",
    multiple=True,
    metavar="OLD_SOURCE",
    help="What is replaced, by a deploy at --from. May be repeated.",
)
@json_option
@with_app
def simulate(
    app: App, start: int, end: int, outages: Sequence[str], against: Sequence[str], as_json: bool
) -> None:
    """Show what would fire over a period. It runs no work and writes nothing."""
    forecast = operation.simulate(
        app._context,
        start,
        end,
        outages=[operation.Outage(*_span(text)) for text in outages],
        against=read_schedules(against) if against else None,
    )
    if as_json:
        print_json(forecast)
        return
    _print_firings(forecast, app._context.model.schedules, has_outage=bool(outages))
    if forecast.changes is not None:
        _print_changes(forecast.changes)
    for note in forecast.notes:
        say(f"\n{cell(note)}")


def _span(text: str) -> tuple[int, int]:
    began, dots, ended = text.partition("..")
    if not dots:
        raise UsageError(
            f"--outage takes two times joined by two dots, not {text[:100]!r}."
            " For example: 2026-03-28T00:00:00Z..2026-03-30T00:00:00Z"
        )
    return parse_time(began), parse_time(ended)


def _print_firings(
    forecast: Forecast, schedules: Mapping[str, Schedule], *, has_outage: bool
) -> None:
    outlooks = forecast.schedules
    period = f"from {cell(forecast.start)} to {cell(forecast.end)}"
    say(f"{counted(forecast.firings, 'firing')} {period}.")
    if forecast.peak_minute:
        say(f"Peak: {forecast.peak_firings:,} in the minute of {cell(forecast.peak_minute)}.")
    headers = ["schedule", "cadence", "tz", "targets", "firings"]
    headers += ["on_misfire", "replayed", "dropped"] if has_outage else []
    say()
    rows = (_row(each, schedules[each.name])[: len(headers)] for each in outlooks)
    print_table(headers, rows, optional=("tz",))
    if active := [each for each in outlooks if each.instants]:
        say("\nInstants:")
        for each in active:
            shown = [cell(instant) for instant in each.instants[:_INSTANTS_LISTED]]
            more = ["..."] if each.instants[_INSTANTS_LISTED:] else []
            say(f"  {cell(each.name)}\n" + "\n".join(f"    {line}" for line in shown + more))
    if effects := [(each.name, effect) for each in outlooks for effect in each.clock_changes]:
        say("\nClock changes:")
        for name, effect in effects:
            say(f"  {cell(name)}: {effect.message}.")


def _row(each: Outlook, schedule: Schedule) -> list[str]:
    firings = f"{each.firings:,}" if each.enabled else "disabled"
    outage = (each.on_misfire, f"{each.replayed:,}", f"{each.dropped:,}")
    rule = schedule.rule
    tz = "" if schedule.is_per_recurrence else rule.own_zone.name if rule.own_zone else each.tz
    return [each.name, cadence_in_full(rule), tz, f"{each.targets:,}", firings, *outage]


def _print_changes(changes: list[Change]) -> None:
    say("\nThe deploy:" if changes else "\nThe deploy changes no schedule.")
    for change in changes:
        keys = f" ({', '.join(change.keys)})" if change.keys else ""
        counts = {fate: getattr(change, fate) for fate in ("added", "moved", "doubled", "lost")}
        tally = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
        say(f"  {cell(change.schedule)} is {change.kind}{keys}: {tally or 'the same instants'}")
        for example in change.examples:
            times = dict.fromkeys(cell(time) for time in (example.old, example.new) if time)
            joint = " and " if example.fate == "doubled" else " to "
            say(f"    {example.fate} {joint.join(times)}")
        if change.compared_through:
            say(f"    Compared only through {cell(change.compared_through)}.")
        for note in change.notes:
            say(f"    {cell(note)}")
