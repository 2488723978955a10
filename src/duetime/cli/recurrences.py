"""`duetime recurrences`."""

from dataclasses import fields
from itertools import chain
from typing import Any, get_args

import click

from duetime.app import App
from duetime.cadence import load_zone
from duetime.cadence.business.moves import OnHoliday
from duetime.cli.cadences import cadence_of, coming_lines, own_days
from duetime.cli.database import announcing_creation, has_database, note_if_missing
from duetime.cli.history import print_firings
from duetime.cli.importing import encoding_option, import_file
from duetime.cli.options import catch_up_options, chosen_catch_up, json_option, with_database
from duetime.cli.output import cell, note, print_fields, print_json, print_long_table, say
from duetime.errors import UsageError
from duetime.model.target import target_id
from duetime.operations.actions.recurrences import drafter, put_drafts
from duetime.operations.context import local_actor
from duetime.operations.phrases import command
from duetime.operations.queries import recurrence_views
from duetime.operations.queries import recurrences as queries
from duetime.operations.queries.recurrence_views import RecurrenceDetails, RecurrenceView
from duetime.operations.queries.schedules import list_schedules
from duetime.operations.recurrence import Recurrence
from duetime.plurals import counted, some_of
from duetime.sources.recurrence_file import RecurrenceFile, read_holidays_given, read_input
from duetime.work.payloads import plain_json


@click.group()
def recurrences() -> None:
    """Manage the cadences of per_recurrence schedules."""


@recurrences.command()
@click.argument("schedule")
@click.argument("key")
@click.argument("cadence")
@click.option("--tz", default="UTC", show_default=True, metavar="ZONE", help="An IANA name.")
@click.option("--input", metavar="JSON", help='Values for the work, such as {"report": 42}.')
@click.option("--owner", metavar="OWNER", help="Whose it is, such as tenant:acme.")
@click.option("--holidays", metavar="CODE", help="Such as US, or JSON with your own days.")
@click.option(
    "--on-holiday",
    type=click.Choice(get_args(OnHoliday)),
    help="What becomes of an occurrence on a day off.  [default: skip]",
)
@with_database
def put(
    app: App,
    schedule: str,
    key: str,
    cadence: str,
    tz: str,
    input: str | None,
    owner: str | None,
    holidays: str | None,
    on_holiday: OnHoliday | None,
) -> None:
    """Create a recurrence, or replace the whole of it.

    CADENCE is one argument, so quote it: "every weekday at 09:00". An RRULE's lines may be
    parted by spaces, line breaks or \\n.
    """
    cadence = cadence.replace("\\r", "\r").replace("\\n", "\n")  # As `list` prints them.
    values, days_off = read_input(input, "--input"), read_holidays_given(holidays, "--holidays")
    before = app.recurrences.get(schedule, key)
    with announcing_creation(app._context):
        app.recurrences.put(
            schedule,
            key,
            cadence,
            tz=tz,
            input=values,
            owner=owner,
            holidays=days_off,
            on_holiday=on_holiday,
        )
    found = _find(app, schedule, key)
    after = found.recurrence
    say(cell(f"{'Replaced' if before else 'Added'} {key} of {after.schedule}"))
    say(f"  {_in_words(after)}")
    if after.paused:
        say(f"  It is still paused: {command('recurrences', 'resume', schedule, key)}")
    elif after.next_at:
        say(f"  Next at {_coming(found)[0]}")
    for part in ("input", "owner", "holidays", "on_holiday"):
        if before and getattr(before, part) and not getattr(after, part):
            verb, flag = "are" if part == "holidays" else "is", part.replace("_", "-")
            note(f"warning: its {part} {verb} gone, since no --{flag} was given")
    _note_if_held(app, schedule)


@recurrences.command("list")
@click.argument("schedule", required=False)
@click.option("--owner", metavar="OWNER", help="Only this owner's.")
@json_option
@with_database
def list_recurrences(app: App, schedule: str | None, owner: str | None, as_json: bool) -> None:
    """Every recurrence, by schedule and key."""
    found = app.recurrences.list(schedule, owner=owner)
    if as_json:
        print_json(found)
    elif first := next(found, None):
        print_long_table(
            ("schedule", "key", "cadence", "tz", "state", "next", "last", "owner", "input"),
            map(_row, chain([first], found)),
            optional=("last", "owner", "input"),
        )
    else:
        note("No recurrences match." if schedule or owner else "There are no recurrences.")
        note_if_missing(app._context)


@recurrences.command()
@click.argument("schedule")
@click.argument("key")
@json_option
@with_database
def show(app: App, schedule: str, key: str, as_json: bool) -> None:
    """One recurrence: its cadence in words, its next instants and its last outcomes."""
    found = _find(app, schedule, key)
    one = found.recurrence
    _note_if_held(app, schedule)
    if as_json:
        flat = {field.name: getattr(one, field.name) for field in fields(one)}
        print_json(flat | found.coming.to_data() | {"firings": found.firings})
        return
    pause = f" by {one.paused_by} at {cell(one.paused_at)}" if one.paused else ""
    inputs = _inputs(one).items()
    print_fields(
        [
            ("schedule", one.schedule),
            ("key", one.key),
            ("cadence", f"{cadence_of(one)}\n{_in_words(one)}"),
            *own_days(one.holidays),
            ("tz", one.zone),
            ("owner", one.owner),
            ("input", "\n".join(f"{cell(name)}: {plain_json(value)}" for name, value in inputs)),
            ("state", one.state + pause),
            ("if resumed" if one.paused else "next", "\n".join(_coming(found))),
        ]
    )
    if found.firings:
        say()
        print_firings(found.firings)


@recurrences.command()
@click.argument("schedule")
@click.argument("key")
@with_database
def pause(app: App, schedule: str, key: str) -> None:
    """Hold one recurrence's instants from now on."""
    _find(app, schedule, key)
    changed = app.recurrences.pause(schedule, key)
    say(f"Paused {key} of {schedule}" if changed else f"{key} of {schedule} is already paused")


@recurrences.command()
@click.argument("schedule")
@click.argument("key")
@catch_up_options
@with_database
def resume(app: App, schedule: str, key: str, catch_up: bool, drop_missed: bool) -> None:
    """End one recurrence's pause."""
    choice = chosen_catch_up(catch_up, drop_missed)
    _find(app, schedule, key)
    if app.recurrences.resume(schedule, key, catch_up=choice):
        fate = "replay" if catch_up else "drop into the ledger"
        say(f"Resumed {key} of {schedule}. A runner will {fate} any instants of the pause.")
    else:
        say(f"{key} of {schedule} is not paused")
    _note_if_held(app, schedule)


@recurrences.command()
@click.argument("schedule", required=False)
@click.argument("key", required=False)
@click.option("--owner", metavar="OWNER", help="All of this owner's, in every schedule.")
@with_database
def remove(app: App, schedule: str | None, key: str | None, owner: str | None) -> None:
    """Remove a recurrence, and skip its unstarted firings."""
    context = app._context
    if schedule is not None and key is not None and owner is None:
        _find(app, schedule, key)
        app.recurrences.remove(schedule, key)
        say(f"Removed {key} of {schedule}")
    elif schedule is None and owner is not None:
        if not (count := has_database(context) and app.recurrences.remove_owner(owner)):
            raise UsageError(f"{owner!r} owns no recurrences in {context.store.location}")
        say(f"Removed {counted(count, 'recurrence')} of {owner}")
    else:
        raise UsageError("give either a SCHEDULE and a KEY, or --owner OWNER alone")


@recurrences.command("import")
@click.argument("schedule")
@click.argument("file")
@encoding_option
@with_database
def import_recurrences(app: App, schedule: str, file: str, encoding: str | None) -> None:
    """Put recurrences from CSV or JSON Lines, all or nothing.

    FILE has a key and a cadence for each, and may have tz, owner, input (a JSON object), holidays,
    on_holiday and paused. Other columns become inputs. "-" reads standard input.
    """
    context = app._context
    declared = queries.schedule_with_recurrences(context, schedule)
    draft = drafter(context, declared, local_actor()).draft
    source = RecurrenceFile(
        file, encoding, lambda *given, **more: draft(Recurrence(*given, **more))
    )
    import_file(
        context,
        source,
        "recurrence",
        lambda drafts, on_written: put_drafts(context, declared, drafts, on_written=on_written),
    )
    if source.other_columns:
        note(cell(f"Other columns became inputs: {some_of(sorted(source.other_columns), 10)}"))
    _note_if_held(app, schedule)


def _find(app: App, schedule: str, key: str) -> RecurrenceDetails:
    context, id = app._context, target_id(key, "a recurrence's key")
    name = queries.schedule_with_recurrences(context, schedule, or_stranded=True).name
    note_if_missing(context)
    with context.store.peek() as tx:
        return recurrence_views.details(context, tx, name, id)


def _note_if_held(app: App, schedule: str) -> None:
    """A recurrence that is on does not fire while its schedule is off."""
    listing = list_schedules(app._context)
    name = listing.aliases.get(schedule, schedule)
    view = next((each for each in listing.schedules if each.name == name), None)
    if view is None:
        note(f"warning: {name} is retired, or no runner has declared it yet, so nothing fires")
    elif view.scope != "per_recurrence":
        note(f"warning: {name} now has a cadence of its own, so none of its recurrences fires")
    elif view.switch in ("paused", "disabled"):
        note(f"warning: {name} is {view.switch}, so none of its recurrences fires")


def _row(one: Recurrence) -> tuple[object, ...]:
    last, input = one.last and one.last.status, one.input and plain_json(one.input)
    when = (cadence_of(one), one.tz, _state(one), one.next_at)
    return one.schedule, one.key, *when, last, one.owner, input


def _state(one: Recurrence) -> str:
    return "paused" if one.paused else "on" if one.next_at else "ended"


def _inputs(one: Recurrence) -> dict[str, Any]:
    return one.input if isinstance(one.input, dict) else {}


def _in_words(one: RecurrenceView) -> str:
    if one.description is None:
        return "It cannot be read. Put it again, or upgrade duetime."
    return one.description if one.own_zone else f"{one.description} ({one.tz})"


def _coming(found: RecurrenceDetails) -> list[str]:
    if found.recurrence.description is None:
        return []
    lines = coming_lines(found.coming, load_zone(found.recurrence.zone).tzinfo)
    return [*lines, *filter(None, [found.coming.cut_short])]
