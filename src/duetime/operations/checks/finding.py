"""One thing that the report has to say, and the phrases that findings share."""

import shlex
from dataclasses import dataclass
from typing import Literal

from duetime.model.identity import TIMER_LANE

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    """Stable, for alerts to match on."""
    severity: Severity
    """Any error means not ready."""
    schedule: str | None
    message: str
    advice: str


def schedule_of(lane: str) -> str | None:
    return None if lane.startswith(TIMER_LANE) else lane


def subject_of(lane: str) -> str:
    return schedule_of(lane) or f"use case {lane.removeprefix(TIMER_LANE)}"


def some_of(names: list[str], most: int = 5) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def command(*words: str) -> str:
    """A command line that is safe to paste, whatever a name holds."""
    return shlex.join(("duetime", *words))
