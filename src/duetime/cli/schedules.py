"""`duetime schedules list`, `show` and `next`. None of them writes anything."""

from dataclasses import asdict
from typing import NamedTuple

import click

from duetime.app import App
from duetime.cadence import Zone, load_zone
from duetime.cadence.full_text import cadence_in_full, with_holidays
from duetime.cli.cadences import cadence_of, coming_lines, own_days
from duetime.cli.options import TIME, json_option, with_app, with_database
from duetime.cli.output import (
    cell,
    note,
    print_commands,
    print_fields,
    print_json,
    print_table,
    say,
)
from duetime.errors import UsageError, worded
from duetime.model.schedule import Schedule
from duetime.operations.phrases import command, tally
from duetime.operations.queries import schedules as queries
from duetime.operations.queries.coming import Coming
from duetime.operations.queries.commands import command_of
from duetime.operations.queries.schedules import ScheduleList, ScheduleView
from duetime.plurals import counted
from duetime.times import parse_time, to_datetime

_MOST_INSTANTS = 100_000


class _Shown(NamedTuple):
    """A schedule's instants, as they are for one target if it has the one that was named."""

    cadence: str
    zone: Zone
    coming: Coming
    target: str | None = None
    is_paused: bool = False


@click.command("list")
@json_option
@with_app
def list_schedules(app: App, as_json: bool) -> None:
    """Every schedule: its cadence, scope, policies and kill switch."""
    views = _listing(app).schedules
    if as_json:
        print_json(views)
    elif not views:
        note("The source declares no schedules.")
    else:
        print_table(
            ("name", "cadence", "scope", "policies", "switch", "work", "meaning", "systems", "doc"),
            map(_row, views),
            optional=("work", "meaning", "systems", "doc"),
        )
        print_commands({view.name: view.command for view in views})


@click.command()
@click.argument("name")
@json_option
@with_database
def show(app: App, name: str, as_json: bool) -> None:
    """One schedule in full."""
    listing = _listing(app)
    view = listing.named(name)
    pruned = {} if listing.unreachable else queries.pruned_counts(app._context, name)
    if as_json:
        print_json(asdict(view) | {"pruned": pruned})
        return
    pause = f" by {view.paused_by} at {cell(view.paused_at)}" if view.paused else ""
    retry = view.retry
    waits = f", {retry['backoff']} from {retry['delay']} up to {retry['max_delay']}"
    attempts = int(retry["max_attempts"])
    print_fields(
        [
            ("name", view.name),
            ("formerly", ", ".join(view.formerly)),
            ("doc", view.doc),
            ("cadence", f"{_cadence(view)}\n{view.description}"),
            *own_days(view.holidays),
            ("tz", None if view.min_interval else view.own_zone or view.tz),
            ("next", view.next_at),
            ("scope", view.scope),
            ("min_interval", view.min_interval),
            ("stagger", view.stagger),
            ("work", view.work),
            ("command", view.command),
            ("input", "\n".join(f"{key}: {value}" for key, value in view.inputs.items())),
            ("run_as_sudo", view.run_as_sudo),
            ("systems", ", ".join(view.systems)),
            ("on_misfire", f"{view.on_misfire}, after a grace of {view.grace}"),
            ("on_overlap", view.on_overlap),
            ("on_crash", view.on_crash),
            ("retry", counted(attempts, "attempt") + (waits if attempts > 1 else "")),
            ("on_failure", retry["on_failure"]),
            ("start_within", view.start_within),
            ("timeout", view.timeout),
            ("max_concurrency", view.max_concurrency),
            ("limit", view.limit),
            ("keep_completed", view.keep_completed),
            ("keep_finished", view.keep_finished),
            ("pruned", tally(pruned)),
            ("switch", view.switch + pause),
            ("pause reason", view.pause_reason),
            ("declared", view.declared_at if view.declared else "not in this source"),
            ("deployed", view.deployed),
        ]
    )


@click.command("next")
@click.argument("name", required=False)
@click.option("--count", "-n", type=click.IntRange(1, _MOST_INSTANTS), default=5, show_default=True)
@click.option("--after", type=TIME, help="Start after this time.  [default: now]")
@click.option("--target", metavar="ID", help="As for this target, or this recurrence's key.")
@json_option
@with_app
def next_instants(
    app: App, name: str | None, count: int, after: int | None, target: str | None, as_json: bool
) -> None:
    """The coming instants of each schedule, or of one."""
    model = app._context.model
    schedules = list(model.schedules.values()) if name is None else [model.schedule(name)]
    start = queries.present(app._context) if after is None else after
    shown = {} if target is None else _for_target(app, schedules, target, start, count)
    for each in schedules:
        if each.name in shown:
            continue
        shown[each.name] = _in_zone(app, each, None, start, count)
        if each.is_per_recurrence:
            note(f"{each.name} fires when each of its recurrences says. Try --target KEY.")
        elif each.follows_targets:
            note(f"{each.name} follows each target's zone, and is shown in UTC. Try --target ID.")
    if as_json:
        print_json({s.name: shown[s.name].coming.instants for s in schedules})
        return
    for number, schedule in enumerate(schedules):
        if number:
            say()
        _print_coming(schedule, shown[schedule.name], command_of(model, None, schedule.name))


def _print_coming(schedule: Schedule, shown: _Shown, line: str | None) -> None:
    cadence, zone, coming, target, is_paused = shown
    off = "" if schedule.enabled else ", disabled"
    if schedule.is_per_recurrence and target is None:
        say(f"{schedule.name}: {cadence}{off}")
        say(f"  see {command('recurrences', 'list', schedule.name)}")
        return
    paused = ", paused" if is_paused else ""
    say(cell(f"{schedule.name}: {cadence} ({zone.name}{off}{paused})"))
    if line:
        say(f"  $ {cell(line)}")
    instants = map(parse_time, coming.instants)
    for instant, text in zip(instants, coming_lines(coming, zone.tzinfo), strict=True):
        due = schedule.due_at(instant, target) if target else instant
        say(f"  {text}" + (f"  due {cell(to_datetime(due))}" if due != instant else ""))
    if coming.cut_short or not coming.instants:
        say(f"  {coming.cut_short or 'no instant is coming'}")


def _for_target(
    app: App, schedules: list[Schedule], target: str, start: int, count: int
) -> dict[str, _Shown]:
    """For each of the schedules that it takes part in."""
    shown, refusals = {}, []
    for schedule in sorted(schedules, key=lambda each: each.group is None):
        look_up = _of_recurrence if schedule.is_per_recurrence else _of_target
        try:
            shown[schedule.name] = look_up(app, schedule, target, start, count)
        except UsageError as error:
            refusals.append(error)
    if refusals and not shown:
        raise refusals[0]
    return shown


def _of_recurrence(app: App, schedule: Schedule, target: str, start: int, count: int) -> _Shown:
    from duetime.operations.queries import recurrence_views

    context, key = app._context, schedule.target_named(target)
    with context.store.peek() as tx:
        found = recurrence_views.details(context, tx, schedule.name, key, start, count)
    one = found.recurrence
    return _Shown(cadence_of(one), load_zone(one.zone), found.coming, key, one.paused)


def _of_target(app: App, schedule: Schedule, target: str, start: int, count: int) -> _Shown:
    zone = queries.zone_of_target(app._context, schedule, target)
    shown = _in_zone(app, schedule, zone, start, count)
    return shown._replace(target=schedule.target_named(target))


def _in_zone(app: App, schedule: Schedule, zone: str | None, start: int, count: int) -> _Shown:
    deployed, rule = queries.as_deployed(app._context, schedule), schedule.rule
    if deployed.rule.to_data() != rule.to_data():
        note(f"{schedule.name} is shown by its deployed holidays, which differ from this source's.")
    coming = queries.coming_of(deployed, start, count, zone)
    cadence = cadence_in_full(rule)
    if schedule.after:
        cadence = (
            f"when {schedule.after} has {schedule.after_outcome}, for the instants of {cadence}"
        )
    return _Shown(cadence, rule.own_zone or schedule.zone_for(zone), coming)


def _cadence(view: ScheduleView, more: str = "") -> str:
    if view.after:
        return f"after {view.after}"
    return with_holidays(view.cadence + more, view.holidays, view.on_holiday)


def _listing(app: App) -> ScheduleList:
    listing = queries.list_schedules(app._context)
    if listing.unreachable:
        note("warning: the kill switches are unknown: " + worded(listing.unreachable, "cli"))
    return listing


def _row(view: ScheduleView) -> tuple[str, ...]:
    policies = [f"misfire={view.on_misfire}", f"overlap={view.on_overlap}"]
    if view.retry["max_attempts"] != 1:
        policies.append(f"attempts={view.retry['max_attempts']}")
    if view.min_interval:
        policies.append(f"min_interval={view.min_interval}")
    if view.limit:
        policies.append(f"limit={view.limit}")
    if view.run_as_sudo:
        policies.append("run_as_sudo")
    return (
        view.name + ("" if view.declared else " (not in this source)"),
        _cadence(view, "" if view.min_interval or view.own_zone else f" tz {view.tz}"),
        view.scope + (f" stagger={view.stagger}" if view.stagger else ""),
        " ".join(policies),
        view.switch + (f" ({view.pause_reason})" if view.pause_reason else ""),
        view.work,
        view.description,
        ", ".join(view.systems),
        view.doc.strip().partition("\n")[0],
    )
