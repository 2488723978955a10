"""`duetime schedules list`, `show` and `next`. None of them writes anything."""

from dataclasses import asdict
from itertools import islice
from typing import NamedTuple

import click

from duetime.app import App
from duetime.cadence import Zone, load_zone
from duetime.cli.options import TIME, json_option, with_app, with_database
from duetime.cli.output import (
    cell,
    note,
    print_fields,
    print_json,
    print_table,
    say,
    with_wall_time,
)
from duetime.errors import UsageError, worded
from duetime.model.schedule import Schedule
from duetime.operations.phrases import command, tally
from duetime.operations.queries import schedules as queries
from duetime.operations.queries.schedules import ScheduleList, ScheduleView
from duetime.plurals import counted
from duetime.times import format_time, to_datetime

_MOST_INSTANTS = 100_000


class _Coming(NamedTuple):
    """A schedule's instants, as they are for one target if it has the one that was named."""

    cadence: str
    zone: Zone
    instants: list[int]
    target: str | None = None
    remark: str = ""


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
            ("cadence", f"{view.cadence}\n{view.description}"),
            ("tz", None if view.min_interval else view.tz),
            ("next", view.next_at),
            ("scope", view.scope),
            ("min_interval", view.min_interval),
            ("stagger", view.stagger),
            ("work", view.work),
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
    coming = {} if target is None else _for_target(app, schedules, target, start, count)
    for each in schedules:
        if each.name in coming:
            continue
        instants = list(islice(queries.coming_instants(each, start), count))
        coming[each.name] = _Coming(each.rule.text, each.zone_for(None), instants)
        if each.is_per_recurrence:
            note(f"{each.name} fires when each of its recurrences says. Try --target KEY.")
        elif each.follows_targets:
            note(f"{each.name} follows each target's zone, and is shown in UTC. Try --target ID.")
    if as_json:
        print_json({s.name: list(map(format_time, coming[s.name].instants)) for s in schedules})
        return
    for number, schedule in enumerate(schedules):
        if number:
            say()
        _print_coming(schedule, coming[schedule.name])


def _print_coming(schedule: Schedule, coming: _Coming) -> None:
    cadence, zone, instants, target, remark = coming
    off = "" if schedule.enabled else ", disabled"
    if schedule.is_per_recurrence and target is None:
        say(f"{schedule.name}: {cadence}{off}")
        say(f"  see {command('recurrences', 'list', schedule.name)}")
        return
    say(f"{schedule.name}: {cadence} ({zone.name}{off}{remark})")
    for instant in instants:
        line = f"  {with_wall_time(to_datetime(instant), zone.tzinfo)}"
        if target and (due := schedule.due_at(instant, target)) != instant:
            line += f"  due {cell(to_datetime(due))}"
        say(line)
    if not instants:
        say("  no instant is coming")


def _for_target(
    app: App, schedules: list[Schedule], target: str, start: int, count: int
) -> dict[str, _Coming]:
    """For each of the schedules that it takes part in."""
    coming, refusals = {}, []
    for schedule in sorted(schedules, key=lambda each: each.group is None):
        try:
            coming[schedule.name] = _coming(app, schedule, target, start, count)
        except UsageError as error:
            refusals.append(error)
    if refusals and not coming:
        raise refusals[0]
    return coming


def _coming(app: App, schedule: Schedule, target: str, start: int, count: int) -> _Coming:
    context = app._context
    instants = list(islice(queries.coming_for_target(context, schedule, start, target), count))
    id = schedule.target_named(target)
    if schedule.is_per_recurrence and (one := app.recurrences.get(schedule.name, id)):
        return _Coming(one.cadence, load_zone(str(one.tz)), instants, id, ", paused" * one.paused)
    zone = schedule.zone_for(queries.zone_of_target(context, schedule, target))
    return _Coming(schedule.rule.text, zone, instants, id)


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
    if view.run_as_sudo:
        policies.append("run_as_sudo")
    return (
        view.name + ("" if view.declared else " (not in this source)"),
        view.cadence if view.min_interval else f"{view.cadence} tz {view.tz}",
        view.scope + (f" stagger={view.stagger}" if view.stagger else ""),
        " ".join(policies),
        view.switch + (f" ({view.pause_reason})" if view.pause_reason else ""),
        view.work,
        view.description,
        ", ".join(view.systems),
        view.doc.strip().partition("\n")[0],
    )
