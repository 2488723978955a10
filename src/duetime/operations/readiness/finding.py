"""One thing that the report has to say."""

from dataclasses import dataclass
from typing import Literal

from duetime.model.identity import schedule_of, use_case_of
from duetime.operations.phrases import command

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


def subject_of(queue: str) -> str:
    return schedule_of(queue) or f"use case {use_case_of(queue)}"


def listing(queue: str, status: str) -> str:
    """The command that lists a queue's firings."""
    only = ("--schedule", queue) if schedule_of(queue) else ()
    return command("firings", "list", *only, "--status", status)
