"""The answer to "what became of this instant?"."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from duetime.operations.records import Firing, LedgerEntry, PastAttempt
from duetime.status import Status

Verdict = Literal[
    "completed",
    "failed",
    "running",
    "waiting",
    "skipped",
    "cancelled",
    "incomplete",
    "dropped",
    "disabled",
    "not_owed",
    "pruned",
    "not_an_instant",
    "unrecorded",
]
Awaited = Literal[
    "future",
    "stagger",
    "slot",
    "retry",
    "overlap",
    "pause",
    "runner",
    "planner",
    "upstream",
    "limit",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    schedule: str
    at: datetime
    target: str | None
    verdict: Verdict
    """`incomplete` is for a fan-out that has ended without completing for every target."""
    message: str
    advice: str = ""
    waiting_for: Awaited | None = None
    firing: Firing | None = None
    attempts: list[PastAttempt] = field(default_factory=list)
    counts: dict[Status, int] = field(default_factory=dict)
    """Of a fan-out. A target that it has yet to reach is pending."""
    not_completed: list[Firing] = field(default_factory=list)
    """The first few of a fan-out, failures first."""
    dropped: list[LedgerEntry] = field(default_factory=list)
    nearest: list[datetime] = field(default_factory=list)
    """The instants on either side, when `at` is not one."""
    command: str | None = None
    """What a job with a made-up name runs, with secrets hidden."""

    @property
    def not_completed_count(self) -> int:
        """Of the whole fan-out, and not only those that `not_completed` names."""
        return sum(count for status, count in self.counts.items() if status != Status.COMPLETED)
