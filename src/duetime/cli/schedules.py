"""`duetime schedules list`, `show` and `next`. None of them writes anything."""

from dataclasses import asdict
from itertools import islice

import click

from duetime.app import App
from duetime.cli.options import TIME, json_option, with_app, with_database
from duetime.cli.output import cell, note, print_fields, print_json, print_table, say
from duetime.errors import UsageError, worded
from duetime.model.schedule import Schedule
from duetime.operations.phrases import tally
from duetime.operations.queries import schedules as queries
from duetime.operations.queries.schedules import ScheduleList, ScheduleView
from duetime.plurals import counted
from duetime.times import format_time, to_datetime

_MOST_INSTANTS = 100_000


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
            ("tz", view.tz),
            ("next", view.next_at),
            ("scope", view.scope),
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
@click.option("--target", metavar="ID", help="In this target's zone, and with its stagger.")
@json_option
@with_app
def next_instants(
    app: App, name: str | None, count: int, after: int | None, target: str | None, as_json: bool
) -> None:
    """The coming instants of each schedule, or of one."""
    model = app._context.model
    schedules = list(model.schedules.values()) if name is None else [model.schedule(name)]
    zones = {} if target is None else _zones(app, schedules, target)
    start = queries.present(app._context) if after is None else after
    coming = {
        each.name: list(islice(queries.coming_instants(each, start, zones.get(each.name)), count))
        for each in schedules
    }
    for schedule in schedules:
        if schedule.follows_targets and schedule.name not in zones:
            note(
                f"{schedule.name} follows each target's zone, and is shown in UTC. Try --target ID."
            )
    if as_json:
        print_json({key: list(map(format_time, instants)) for key, instants in coming.items()})
        return
    for number, schedule in enumerate(schedules):
        zone = schedule.zone_for(zones.get(schedule.name))
        id = schedule.target_named(target) if schedule.name in zones else None
        off = "" if schedule.enabled else ", disabled"
        say("\n" * bool(number) + f"{schedule.name}: {schedule.rule.text} ({zone.name}{off})")
        for instant in coming[schedule.name]:
            line = f"  {format_time(instant)}"
            if zone.name != "UTC":
                line += f"  {to_datetime(instant).astimezone(zone.tzinfo):%a %Y-%m-%d %H:%M:%S %Z}"
            if id and (due := schedule.due_at(instant, id)) != instant:
                line += f"  due {cell(to_datetime(due))}"
            say(line)
        if not coming[schedule.name]:
            say("  no instant is coming")


def _zones(app: App, schedules: list[Schedule], target: str) -> dict[str, str]:
    """The target's zone, for each of the schedules that it takes part in."""
    zones, refusals = {}, []
    for schedule in sorted(schedules, key=lambda each: each.group is None):
        try:
            zones[schedule.name] = queries.zone_of_target(app._context, schedule, target)
        except UsageError as error:
            refusals.append(error)
    if refusals and not zones:
        raise refusals[0]
    return zones


def _listing(app: App) -> ScheduleList:
    listing = queries.list_schedules(app._context)
    if listing.unreachable:
        note("warning: the kill switches are unknown: " + worded(listing.unreachable, "cli"))
    return listing


def _row(view: ScheduleView) -> tuple[str, ...]:
    policies = [f"misfire={view.on_misfire}", f"overlap={view.on_overlap}"]
    if view.retry["max_attempts"] != 1:
        policies.append(f"attempts={view.retry['max_attempts']}")
    if view.run_as_sudo:
        policies.append("run_as_sudo")
    return (
        view.name + ("" if view.declared else " (not in this source)"),
        f"{view.cadence} tz {view.tz}",
        view.scope + (f" stagger={view.stagger}" if view.stagger else ""),
        " ".join(policies),
        view.switch + (f" ({view.pause_reason})" if view.pause_reason else ""),
        view.work,
        view.description,
        ", ".join(view.systems),
        view.doc.strip().partition("\n")[0],
    )
