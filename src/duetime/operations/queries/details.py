"""One firing in full."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from duetime.operations.context import AppContext
from duetime.operations.queries.firings import find_firing
from duetime.operations.records import Firing, PastAttempt
from duetime.status import Status
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload


@dataclass(frozen=True, slots=True)
class FiringDetails:
    firing: Firing
    work: str
    inputs: dict[str, Any] | None
    """The firing's `input`, under the name that `firings show --json` has always given it."""
    next_attempt_at: datetime | None
    """The earliest that it may start, while it is pending."""
    past_attempts: list[PastAttempt]
    """Those that did not complete, oldest first."""
    elevated: bool
    metadata: Any
    """A timer's."""


def firing_details(context: AppContext, id: str) -> FiringDetails:
    """Needs no source, and writes nothing. Raises UsageError if there is no such firing."""
    with context.store.peek() as tx:
        row = find_firing(tx, id)
        assert tx is not None
        attempts = tx.history.attempts(row.seq)
        schedule = None if row.revision is None else tx.schedules.definition(row.revision)
    firing = Firing.of(row)
    return FiringDetails(
        firing=firing,
        work=str(schedule.work) if schedule else f"use_case {firing.use_case}",
        inputs=firing.input,
        next_attempt_at=to_datetime(row.ready_at) if firing.status is Status.PENDING else None,
        past_attempts=list(map(PastAttempt.of, attempts)),
        elevated=schedule.run_as_sudo if schedule else bool(row.elevated),
        metadata=decode_payload(row.metadata) if row.metadata else None,
    )
