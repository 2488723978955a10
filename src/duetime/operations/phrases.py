"""Wording that several operations share."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from duetime.status import Status

if TYPE_CHECKING:
    from duetime.store.tables.schedules import ScheduleRow


def command(*words: str) -> str:
    """A command line that is safe to paste, whatever a name holds."""
    return shlex.join(("duetime", *words))


def some_of(names: list[str], most: int = 5) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def tally(counts: Mapping[Status, int]) -> str:
    """Such as "7 completed, 1 dead"."""
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def by_whom_and_why(paused: "ScheduleRow") -> str:
    """Such as "by ada@db1: a migration"."""
    return f"by {paused.paused_by}" + (f": {paused.pause_reason}" if paused.pause_reason else "")
