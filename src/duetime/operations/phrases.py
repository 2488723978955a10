"""Wording that several operations share."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from duetime.cadence import Rule
from duetime.model.schedule import Schedule
from duetime.plurals import counted
from duetime.status import Status

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays
    from duetime.store.tables.schedules import ScheduleRow


def command(*words: str) -> str:
    """A command line that is safe to paste, whatever a name holds."""
    return shlex.join(("duetime", *words))


def with_holidays(text: str, holidays: "str | Holidays | None", on_holiday: str | None) -> str:
    """Such as "every month on 25, holidays US + 1 closed day, on_holiday previous"."""
    if holidays is None:
        return text
    parts = [holidays] if isinstance(holidays, str) else _parts_of(holidays)
    policy = f", on_holiday {on_holiday}" if on_holiday else ""
    return f"{text}, holidays {' + '.join(parts) or 'none'}{policy}"


def holidays_of(rule: Rule) -> "tuple[Holidays | None, str | None]":
    """With its `on_holiday`."""
    keys: dict[str, Any] = rule.beside_text
    return keys.get("holidays"), keys.get("on_holiday")


def cadence_in_full(rule: Rule) -> str:
    return with_holidays(rule.text, *holidays_of(rule))


def _parts_of(holidays: "Holidays") -> list[str]:
    parts = [holidays.code] if holidays.code else []
    for kind, days in ("closed day", holidays.closed), ("open day", holidays.open):
        parts += [counted(len(days), kind)] if days else []
    if holidays.weekend is not None:
        parts.append(f"weekend {'/'.join(holidays.weekend)}" if holidays.weekend else "no weekend")
    return parts


def tally(counts: Mapping[Status, int]) -> str:
    """Such as "7 completed, 1 dead"."""
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def by_whom_and_why(paused: "ScheduleRow") -> str:
    """Such as "by ada@db1: a migration"."""
    return f"by {paused.paused_by}" + (f": {paused.pause_reason}" if paused.pause_reason else "")


def where_to_set(schedule: Schedule, key: str, duration: str) -> str:
    """One of the keys that keep history, as the schedule's own source would spell it."""
    if schedule.work.kind == "lua":
        return f'`{key} = "{duration}"` in its entry, or `app.lua.configure({key}="{duration}")`'
    if schedule.position is None:  # Only the database knows it.
        return f"`{key}` to {duration} on the schedule"
    if schedule.position.file.endswith(".sched"):
        return f"`{key} {duration}` in its block"
    return f'`{key}="{duration}"` on the schedule'
