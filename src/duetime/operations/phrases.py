"""Wording that several operations share."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from duetime.model.identity import schedule_of, use_case_of
from duetime.model.schedule import Schedule
from duetime.status import Status

if TYPE_CHECKING:
    from duetime.store.tables.schedules import ScheduleRow


def command(*words: str) -> str:
    """A command line that is safe to paste, whatever a name holds."""
    return shlex.join(("duetime", *words))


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


def subject_of(queue: str) -> str:
    return schedule_of(queue) or f"use case {use_case_of(queue)}"
