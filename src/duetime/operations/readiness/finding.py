"""One thing that the report has to say."""

from dataclasses import dataclass
from typing import Literal

from duetime.model.identity import schedule_of, use_case_of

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
