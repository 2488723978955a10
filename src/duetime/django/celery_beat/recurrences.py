"""What the rows of one task become: a per_recurrence schedule, and a recurrence each."""

from typing import Any, NamedTuple

from duetime.cadence import Rule, build_rule, load_zone
from duetime.django.celery_beat.declarations import Declaration, LeftOut, carry_over
from duetime.django.celery_beat.rows import Beat, Row
from duetime.durations import MINUTE, format_duration
from duetime.errors import DefinitionError, UsageError, did_you_mean
from duetime.model.schedule import Schedule
from duetime.operations.actions.recurrence_drafts import Drafter
from duetime.operations.recurrence import Recurrence
from duetime.plurals import counted
from duetime.times import parse_time

_CADENCE_KEYS = ("cron", "every", "at", "starting", "until")
_SENDERS_OWN = ("fire", "call")
"""The parameters of the printed function, which a kwarg cannot share its name with."""


class Plan(NamedTuple):
    recurrences: list[Recurrence]
    """Those of disabled rows are `paused`."""
    left_out: list[LeftOut]
    remarks: list[str]
    """What the recurrences lack, that their rows had."""


def rows_of(task: str, rows: list[Row]) -> list[Row]:
    if found := [row for row in rows if row.task == task]:
        return found
    hint = did_you_mean(task, {row.task for row in rows})
    raise UsageError(f"no row of django-celery-beat has the task {task!r}. {hint}".strip())


def shared_schedule(task: str, rows: list[Row], beat: Beat) -> Declaration:
    keys: dict[str, Any] = {"scope": "per_recurrence", "on_overlap": "allow"}
    gaps = (carry_over(row, beat, lambda each: _rule(each).shortest_gap()) for row in rows)
    if (shortest := min((gap for gap in gaps if isinstance(gap, int)), default=MINUTE)) < MINUTE:
        keys["min_interval"] = format_duration(shortest)
    if beat.cron_deadline and all(map(_is_crontab, rows)):
        keys["start_within"] = beat.cron_deadline
    return Declaration(task, keys, {"task": task})


def plan_recurrences(task: str, rows: list[Row], beat: Beat, schedule: Schedule) -> Plan:
    """Each is checked as `put` would check it, so that one row cannot spoil the rest."""
    drafter = Drafter(schedule, None, parse_time(beat.now), is_stored=lambda _: False)

    def checked(declaration: Declaration) -> Recurrence:
        name, keys, call = declaration
        cadence, tz, paused = _rule(declaration).text, keys.get("tz", "UTC"), "enabled" in keys
        recurrence = Recurrence(name, cadence, tz, _input(call), paused=paused)
        try:
            drafter.draft(recurrence)
        except UsageError as error:
            raise DefinitionError(" ".join(str(error).split())) from None
        return recurrence

    outcomes = [carry_over(row, beat, checked) for row in rows]
    kept = [row for row, each in zip(rows, outcomes, strict=True) if isinstance(each, Recurrence)]
    remarks = []
    if described := sum(bool(row.description) for row in kept):
        remarks.append(
            f"{task!r}: a recurrence has no description, so that of {counted(described, 'row')}"
            " is left behind."
        )
    if beat.cron_deadline and schedule.start_within is None and any(map(_is_crontab, kept)):
        remarks.append(
            f"{task!r}: beat_cron_starting_deadline is left behind, since start_within would apply"
            " to all of its rows, and not only to crontabs."
        )
    return Plan(
        [each for each in outcomes if isinstance(each, Recurrence)],
        [each for each in outcomes if isinstance(each, LeftOut)],
        remarks,
    )


def _is_crontab(row: Row) -> bool:
    return row.every is None and row.minute is not None and not row.one_off


def _rule(declaration: Declaration) -> Rule:
    keys = declaration.keys
    values = {key: keys[key] for key in _CADENCE_KEYS if key in keys}
    return build_rule(values, {}, load_zone(keys.get("tz", "UTC")))


def _input(call: dict[str, Any]) -> dict[str, Any]:
    """The kwargs. A row that has more than those replaces the schedule's `call` with its own."""
    kwargs: dict[str, Any] = call.get("kwargs", {})
    if not all(name.isidentifier() and name not in _SENDERS_OWN for name in kwargs):
        return {"call": call}
    rest = {key: value for key, value in call.items() if key != "kwargs"}
    return kwargs if list(rest) == ["task"] else kwargs | {"call": rest}
