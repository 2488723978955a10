"""What each row becomes: the keywords of an equal schedule, or the reason why there is none."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from duetime.cadence import build_rule, load_zone
from duetime.django.celery_beat.crontabs import equal_cron
from duetime.django.celery_beat.rows import Beat, Row
from duetime.durations import format_duration, parse_duration
from duetime.errors import DefinitionError, UsageError
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName
from duetime.sources.python import Declarations
from duetime.times import format_time, parse_time, to_datetime
from duetime.work.function import FunctionWork

_T = TypeVar("_T")
_PERIODS = ("days", "hours", "minutes", "seconds", "microseconds")
_STAND_IN = FunctionWork(WorkName("use_case", "send"), lambda call: None)


class Declaration(NamedTuple):
    name: str
    keys: dict[str, Any]
    """Those of `app.schedule`, apart from the work and its input."""
    call: dict[str, Any]
    """The task, its arguments and the options of its message."""


class LeftOut(NamedTuple):
    name: str
    why: str
    is_over: bool = False
    """Beat would not send it again either, so nothing is lost."""

    def __str__(self) -> str:
        return f"{'Not needed' if self.is_over else 'NOT CARRIED OVER'}: {self.name!r}: {self.why}"


def carry_over(row: Row, beat: Beat, finish: Callable[[Declaration], _T]) -> _T | LeftOut:
    """`finish` makes something of the row's declaration, or refuses it by raising."""
    if row.expires and row.expires <= beat.now:
        return LeftOut(row.name, f"it expired at {format_time(row.expires)}.", is_over=True)
    if row.one_off and row.total_run_count:
        return LeftOut(row.name, "it is a one-off that has run.", is_over=True)
    try:
        outcome = _declaration_of(row, beat)
        return outcome if isinstance(outcome, LeftOut) else finish(outcome)
    except DefinitionError as error:
        message, fix, *_ = error.problems[0]
        return LeftOut(row.name, f"{message.rstrip('.')}. {fix}".strip())
    except (UsageError, OverflowError) as error:
        return LeftOut(row.name, f"its times are out of range: {error}")


def _declaration_of(row: Row, beat: Beat) -> Declaration | LeftOut:
    keys = _cadence(row, beat)
    if row.one_off or row.expires:
        first = _first_instant(row, keys)
        if row.expires and row.expires <= first:
            return LeftOut(row.name, "it expires before it is next due.", is_over=True)
        if row.one_off and first <= beat.now:
            return _past_one_off(row, first)
        if row.one_off:
            keys = {"at": format_time(first)}
        elif row.expires:
            # `until` includes its instant, and `expires` does not.
            keys["until"] = format_time(parse_time(row.expires) - 1)
    if "cron" in keys and beat.cron_deadline:
        keys["start_within"] = beat.cron_deadline
    keys["on_overlap"] = "allow"  # Beat never waits for an earlier run.
    if not row.enabled:
        keys["enabled"] = False
    if row.description:
        keys["doc"] = row.description
    return Declaration(row.name, keys, _call(row))


def tried(declaration: Declaration) -> Declaration:
    """Raises if it could not be declared."""
    as_schedule(declaration)
    return declaration


def as_schedule(declaration: Declaration) -> Schedule:
    return _Trial().declare(declaration)


def _past_one_off(row: Row, due: datetime) -> LeftOut:
    why = f"it is a one-off that was due at {format_time(due)}"
    if row.enabled:
        return LeftOut(row.name, f"{why}, and has not run. Let beat send it, or send it yourself.")
    # Beat switches off a one-off that has run, and forgets that it ran.
    return LeftOut(row.name, f"{why}, and is switched off.", is_over=True)


def _cadence(row: Row, beat: Beat) -> dict[str, Any]:
    """Of a row that has several schedules, beat takes the first in this order."""
    if row.every is not None:
        return _interval(row, row.every)
    if row.minute is not None:
        cron = equal_cron(
            row.minute, row.hour, row.day_of_month, row.month_of_year, row.day_of_week
        )
        keys = {"cron": cron, "tz": beat.only_zone or row.timezone or "UTC"}
        return keys | ({"starting": format_time(row.start_time)} if row.start_time else {})
    if row.solar_id is not None:
        raise DefinitionError("a solar schedule has no equal here", "Give it a crontab.")
    if row.clocked_time is None:
        raise DefinitionError("it has no schedule", "Give it one, or delete it.")
    if not row.one_off:
        raise DefinitionError("it is clocked, but is not a one-off", "Make it one.")
    return {"at": format_time(max(row.clocked_time, row.start_time or row.clocked_time))}


def _interval(row: Row, count: int) -> dict[str, Any]:
    """It starts when beat would next send it, so a daily task keeps its time of day."""
    if row.period not in _PERIODS or count < 1:
        raise DefinitionError(f"its interval is {count} {row.period}", "Correct it.")
    length = timedelta(**{row.period: count})
    if row.start_time and not row.last_run_at:
        starting = row.start_time
    else:
        due = (row.last_run_at or row.date_changed).replace(microsecond=0) + length
        starting = max(due, row.start_time or due)
    return {"every": format_duration(parse_duration(length)), "starting": format_time(starting)}


def _first_instant(row: Row, cadence: dict[str, Any]) -> datetime:
    """The one that beat is waiting for, which may have passed."""
    if "cron" not in cadence:
        return to_datetime(parse_time(cadence.get("at") or cadence["starting"]))
    zone = load_zone(cadence["tz"])
    since = parse_time(row.last_run_at or row.date_changed)
    if (instant := build_rule(cadence, {}, zone).after(since, zone)) is None:
        raise DefinitionError("its crontab never fires again", "Correct it.")
    return to_datetime(instant)


def _call(row: Row) -> dict[str, Any]:
    call = {
        "task": row.task,
        "args": _decode("args", row.args, list),
        "kwargs": _decode("kwargs", row.kwargs, dict),
        "headers": _decode("headers", row.headers, dict),
        "queue": row.queue or None,
        "exchange": row.exchange or None,
        "routing_key": row.routing_key or None,
        "priority": row.priority,
        "expires": row.expires.isoformat() if row.expires else row.expire_seconds or None,
    }
    return {key: value for key, value in call.items() if value is not None}


def _decode(column: str, text: str | None, kind: type) -> Any:
    """None if it is empty. Celery's tags for dates and the like stay, to be read at sending."""
    from kombu.utils.json import loads

    if not text:
        return None
    fix = f"Give a JSON {'list' if kind is list else 'object'}."
    try:
        loads(text)  # type: ignore[no-untyped-call, unused-ignore]
    except json.JSONDecodeError as error:
        raise DefinitionError(f"its {column} are not JSON: {error}", fix) from None
    except Exception:  # Each tag has a decoder, and users may add their own.
        raise DefinitionError(f"its {column} hold a value that Celery cannot read", fix) from None
    if (value := json.loads(text)) and not isinstance(value, kind):
        raise DefinitionError(f"its {column} are the wrong kind of JSON", fix)
    return value or None


class _Trial(Declarations):
    """Declares one row as the file will, so that a row cannot spoil the file for the rest."""

    def declare(self, declaration: Declaration) -> Schedule:
        name, keys, call = declaration
        self._registry.add_work(_STAND_IN)
        self.schedule(name=name, use_case=_STAND_IN.name.name, input={"call": call}, **keys)
        [schedule] = self._registry.build().schedules.values()
        return schedule
