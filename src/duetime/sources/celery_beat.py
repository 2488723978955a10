"""Adopting a Celery app's `beat_schedule`."""

from collections.abc import Mapping
from datetime import UTC, timedelta
from typing import Any

from duetime.cadence import UTC_ZONE, Rule, build_rule, load_zone, parse_cron
from duetime.cadence.cron.rule import CronRule
from duetime.errors import DefinitionError, Position, Problem, UsageError, needs_extra
from duetime.model.keys import read_length
from duetime.model.registry import Registry
from duetime.model.schedule import Schedule
from duetime.sources.host_zone import host_zone
from duetime.work.celery import BeatWork

_ENTRY_KEYS = ("task", "schedule", "args", "kwargs", "options", "relative", "name")
_REWRITE = "Give it a crontab or a timedelta, or leave it to a Celery beat of its own."


def load_celery_beat(registry: Registry, app: Any, position: Position | None = None) -> None:
    with needs_extra("celery", "load_celery_beat"):
        from celery import Celery
    if not isinstance(app, Celery):
        raise UsageError(f"load_celery_beat takes a Celery app, not {type(app).__name__}")
    # As beat does when it starts: task modules and finalize hooks may add periodic tasks.
    app.loader.import_default_modules()
    app.finalize()

    deadline = _starting_deadline(registry, app, position)
    adopted, problems = [], []
    for name, entry in (app.conf.beat_schedule or {}).items():
        try:
            work = _work(app, name, entry)
            rule = _rule(entry)
            tz = zone_of(app) if rule.follows_zone else "UTC"
        except DefinitionError as error:
            message, fix, *_ = error.problems[0]
            problems.append(
                Problem(f"the beat entry {name!r} is refused: {message}", fix, position)
            )
            continue
        work.position = position
        schedule = Schedule(
            name=name,
            rule=rule,
            work=work.name,
            tz=tz,
            start_within=deadline if isinstance(rule, CronRule) else None,
            on_overlap="allow",
            position=position,
        )
        adopted.append((work, schedule))
    if problems:
        raise DefinitionError.of(problems)
    for work, schedule in adopted:
        registry.add_work(work)
        registry.add_schedule(schedule)


def _starting_deadline(registry: Registry, app: Any, position: Position | None) -> int | None:
    """How late beat would still send a crontab entry. It sends an interval however late."""
    if (seconds := app.conf.beat_cron_starting_deadline) is None:
        return None
    try:
        return read_length("beat_cron_starting_deadline", seconds)
    except DefinitionError:
        message = f"beat_cron_starting_deadline is {seconds!r:.50}, and is ignored"
        fix = "Give it a number of seconds above zero, or remove it."
        registry.add_problem(Problem(message, fix, position, warning=True))
        return None


def _work(app: Any, name: str, entry: object) -> BeatWork:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("task"), str):
        raise DefinitionError("it names no task", 'Give it one, as in "task": "mail.send_digest".')
    if unknown := [key for key in entry if key not in _ENTRY_KEYS]:
        fix = f"The keys are {', '.join(_ENTRY_KEYS)}."
        raise DefinitionError(f"it has the unknown key {unknown[0]!r}", fix)
    args, kwargs, options = (entry.get(key) or None for key in ("args", "kwargs", "options"))
    if not isinstance(args, list | tuple | None):
        raise DefinitionError("its args are not a list or a tuple", "A tuple of one needs a comma.")
    if not (isinstance(kwargs, Mapping | None) and isinstance(options, Mapping | None)):
        raise DefinitionError("its kwargs or options are not a dict", "Give a dict.")
    if options and "task_id" in options:
        raise DefinitionError("it sets task_id, and the firing's id is the task's", "Remove it.")
    return BeatWork(name, app, entry["task"], args or (), kwargs or {}, options or {})


def _rule(entry: Mapping[str, Any]) -> Rule:
    from celery import schedules

    when: Any = entry.get("schedule")
    if getattr(when, "nowfun", None):
        raise DefinitionError("nowfun gives it a clock of its own", "Remove nowfun.")
    # Exact types: a subclass may decide in its own way when it is due.
    if type(when) is schedules.crontab:
        return parse_cron(cron_text(when), days="both")
    relative = entry.get("relative")
    if type(when) is schedules.schedule:
        when, relative = when.run_every, when.relative
    if isinstance(when, bool) or not isinstance(when, timedelta | int | float):
        raise DefinitionError(f"a {type(when).__name__} schedule has no equal here", _REWRITE)
    if relative:
        fix = "Use a crontab, or remove relative: intervals here count from the Unix epoch."
        raise DefinitionError("relative rounds its times to beat's last run", fix)
    length = when if isinstance(when, timedelta) else f"{when:f}s"
    return build_rule({"every": length}, {}, UTC_ZONE)


def cron_text(crontab: Any) -> str:
    """From the numbers that Celery itself read, since its steps and ranges differ from cron's."""
    return " ".join(
        _field(sorted(numbers), range(low, high + 1))
        for numbers, low, high in (
            (crontab.minute, 0, 59),
            (crontab.hour, 0, 23),
            (crontab.day_of_month, 1, 31),
            (crontab.month_of_year, 1, 12),
            (crontab.day_of_week, 0, 6),
        )
    )


def _field(numbers: list[int], whole: range) -> str:
    return "*" if numbers == list(whole) else ",".join(map(str, numbers))


def zone_of(app: Any) -> str:
    zone = app.conf.timezone
    if not zone:
        return "UTC" if app.conf.enable_utc else host_zone()
    name = getattr(zone, "key", None) or getattr(zone, "zone", zone)
    return "UTC" if zone is UTC else load_zone(name).name
