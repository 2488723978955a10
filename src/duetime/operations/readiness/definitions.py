"""What the definitions alone give cause to expect. These checks need no database."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from duetime.cadence import Rule, load_zone
from duetime.durations import DAY, MINUTE
from duetime.model.schedule import TARGET_ZONE, Schedule
from duetime.operations.forecast.clock_effects import ClockEffect, clock_effects
from duetime.operations.readiness.finding import Finding
from duetime.plurals import counted, some_of
from duetime.times import format_time, to_datetime

_CROWD = 10
"""This many schedules in one minute are a crowd."""

_MINUTES_LOOKED_AT = 30_000

_ZonesOf = Callable[[str], list[str]]
"""The zones of a group's targets."""


def check(schedules: Sequence[Schedule], zones_of: _ZonesOf, now: int) -> Iterator[Finding]:
    enabled = [schedule for schedule in schedules if schedule.enabled]
    yield from _ambiguous(enabled)
    yield from _unstaggered(enabled)
    yield from _holidays_running_out(enabled, now)
    yield from _crowds(enabled, now)
    yield from _clock_changes(enabled, zones_of, now)


def _ambiguous(schedules: list[Schedule]) -> Iterator[Finding]:
    for schedule in schedules:
        for warning in schedule.rule.warnings:
            message = f"The cadence of {schedule.name}: {warning.message}."
            yield Finding("ambiguous_cadence", "warning", schedule.name, message, warning.fix)


def _unstaggered(schedules: list[Schedule]) -> Iterator[Finding]:
    for schedule in schedules:
        fans_out = schedule.group and not schedule.is_per_recurrence
        if fans_out and not schedule.stagger and not schedule.scatter:
            yield Finding(
                *("no_stagger", "warning", schedule.name),
                f"{schedule.name} fans out with no stagger, so all its targets are due at once.",
                "Spread them over a window, such as stagger 30m.",
            )


def _holidays_running_out(schedules: list[Schedule], now: int) -> Iterator[Finding]:
    this_year = to_datetime(now).year
    for schedule in schedules:
        if (year := schedule.rule.known_through) is not None and year <= this_year + 1:
            has_stopped = schedule.rule.after(now, schedule.zone_for(None)) is None
            yield Finding(
                *("holidays_unknown", "error" if has_stopped else "warning", schedule.name),
                f"The holidays of {schedule.name} are known only through {year}, and it fires"
                " nothing after that.",
                "Upgrade the holidays package, or give the dates yourself as closed, with no code.",
            )


def _crowds(schedules: list[Schedule], now: int) -> Iterator[Finding]:
    alike: dict[tuple[Rule, str], list[str]] = defaultdict(list)
    for schedule in schedules:
        if schedule.stagger <= MINUTE and not schedule.scatter:
            alike[schedule.rule, schedule.tz].append(schedule.name)
    each = max(2, _MINUTES_LOOKED_AT // max(1, len(alike)))
    minutes = {cadence: _coming_minutes(*cadence, now, each) for cadence in alike}
    crowds: Counter[int] = Counter()
    for cadence, names in alike.items():
        for minute in minutes[cadence]:
            crowds[minute] += len(names)
    crowded = sorted((-count, minute) for minute, count in crowds.items() if count >= _CROWD)
    if crowded:
        _, worst = crowded[0]
        names = sorted(name for key in alike if worst in minutes[key] for name in alike[key])
        others = counted(len(crowded) - 1, "more minute")
        yield Finding(
            *("crowded_minute", "warning", None),
            f"{len(names):,} schedules are due in the minute of {format_time(worst)}:"
            f" {some_of(names)}."
            + (f" The coming day has {others} with a crowd." if crowded[1:] else ""),
            "Move some to other minutes, or give them a stagger.",
        )


def _coming_minutes(rule: Rule, tz: str, now: int, most: int) -> list[int]:
    """Empty for a cadence that fires every minute, since it has no other minute to move to."""
    zone = load_zone("UTC" if tz == TARGET_ZONE else tz)
    minutes: list[int] = []
    after = now
    while len(minutes) < most and (instant := rule.after(after, zone)) and instant <= now + DAY:
        minutes.append(instant - instant % MINUTE)
        if len(minutes) == 2 and minutes[1] - minutes[0] == MINUTE:
            return []
        after = minutes[-1] + MINUTE - 1
    return minutes


def _clock_changes(schedules: list[Schedule], zones_of: _ZonesOf, now: int) -> Iterator[Finding]:
    @cache
    def effects(rule: Rule, tz: str, group: str | None) -> list[ClockEffect]:
        zones = zones_of(group) if group and tz == TARGET_ZONE else [tz]
        found = (clock_effects(rule, load_zone(zone), now, now + 366 * DAY) for zone in zones)
        return sorted((effect for some in found for effect in some), key=lambda effect: effect.at)

    for schedule in schedules:
        if schedule.tz != "UTC" and (found := effects(schedule.rule, schedule.tz, schedule.group)):
            own = [effect.message for effect in found if effect.zone == found[0].zone]
            others = len({effect.zone for effect in found}) - 1
            yield Finding(
                *("clock_change", "warning", schedule.name),
                f"A clock change touches {schedule.name}: {'; '.join(own)}."
                + (f" Likewise in {counted(others, 'other zone')}." if others else ""),
                "If that will not do, choose a time that clock changes leave alone, or UTC.",
            )
