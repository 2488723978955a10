"""Firings as users see them."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from duetime.model.identity import Origin, use_case_of
from duetime.status import Status
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload

if TYPE_CHECKING:
    from duetime.store.reports.history import AttemptRow, FiringRow
    from duetime.store.tables.ledger import LedgerRow


@dataclass(frozen=True, slots=True)
class Firing:
    """One (schedule, target, instant), or one durable timer. Times are UTC."""

    id: str
    schedule: str | None
    """None for a timer."""
    target: str | None
    at: datetime
    due_at: datetime
    """`at` plus stagger."""
    status: Status
    attempts: int
    reason: str | None
    """Why it is skipped, dead, failed, cancelled or snoozed, or has no result."""
    error: str | None
    """From the last attempt that did not complete, unless a later one did."""
    use_case: str | None
    """A timer's use case…"""
    name: str | None
    """…and its name."""
    manual: bool
    started_at: datetime | None
    """Of the latest attempt."""
    finished_at: datetime | None
    key: str | None = None
    """A timer's."""
    input: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    """Before conversion. None if it cannot be worked out."""
    result: Any = field(default=None, hash=False, repr=False)
    """What the work returned, under `keep_result`."""
    logs: str | None = field(default=None, repr=False)
    """Of the latest attempt, under `keep_logs`."""
    output: str | None = field(default=None, repr=False)
    """Of a command or a gateway."""
    command: str | None = field(default=None, repr=False)
    """What a job with a made-up name runs, with secrets hidden."""

    @classmethod
    def of(cls, row: "FiringRow") -> Self:
        from duetime.operations.inputs import inputs_of

        return cls(
            id=row.id,
            schedule=row.schedule,
            target=row.target or None,
            at=to_datetime(row.instant),
            due_at=to_datetime(row.due_at),
            status=row.state.status,
            attempts=row.attempts,
            reason=row.reason,
            error=row.error,
            use_case=use_case_of(row.queue),
            name=row.name,
            manual=row.origin in (Origin.BACKFILLED, Origin.BY_HAND),
            started_at=optional_datetime(row.started_at),
            finished_at=optional_datetime(row.finished_at),
            key=row.key,
            input=inputs_of(row),
            result=row.result and decode_payload(row.result),
            logs=row.logs,
            output=row.output,
            command=row.command and json.loads(row.command),
        )


@dataclass(frozen=True, slots=True)
class PastAttempt:
    """An attempt that did not complete. A crash shares its number with the attempt after it."""

    number: int
    outcome: str
    runner: str | None
    started_at: datetime | None
    finished_at: datetime
    error: str | None

    @classmethod
    def of(cls, row: "AttemptRow") -> Self:
        started_at, finished_at = optional_datetime(row.started_at), to_datetime(row.finished_at)
        return cls(row.number, row.outcome, row.runner, started_at, finished_at, row.error)


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    """Something that happened and is not a firing."""

    recorded_at: datetime
    kind: str
    """One of the ledger's `Kind`."""
    schedule: str | None
    detail: str
    actor: str | None
    first: datetime | None
    last: datetime | None
    count: int | None
    """Of the instants from `first` to `last`. None if there were too many to count."""
    zone: str | None

    @classmethod
    def of(cls, row: "LedgerRow") -> Self:
        recorded_at, what = to_datetime(row.recorded_at), (row.kind, row.schedule, row.detail)
        first, last = optional_datetime(row.first), optional_datetime(row.last)
        return cls(recorded_at, *what, row.actor, first, last, row.total, row.zone)


def is_snooze(reason: str | None) -> bool:
    """Whether a pending firing with this reason waits because its work asked to."""
    return (reason or "").startswith("snoozed")


def optional_datetime(micros: int | None) -> datetime | None:
    return None if micros is None else to_datetime(micros)
