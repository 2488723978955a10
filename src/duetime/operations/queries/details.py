"""One firing in full."""

from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace
from typing import Any, cast

from duetime.model.expressions import evaluate_inputs
from duetime.model.fire import Fire
from duetime.model.schedule import Schedule
from duetime.model.target import TENANTS, Target
from duetime.model.work import WorkFailed
from duetime.operations.actions.firings import find_firing
from duetime.operations.context import AppContext
from duetime.operations.records import Firing, PastAttempt, optional_datetime
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload


@dataclass(frozen=True, slots=True)
class FiringDetails:
    firing: Firing
    work: str
    inputs: dict[str, Any] | None
    """As its own revision has them, before conversion. None if they cannot be worked out."""
    output: str | None
    next_attempt_at: datetime | None
    """The earliest that it may start, while it is pending."""
    past_attempts: list[PastAttempt]
    """Those that did not complete, oldest first."""
    elevated: bool
    key: str | None
    metadata: Any
    """This and `key` are a timer's."""


def firing_details(context: AppContext, id: str) -> FiringDetails:
    """Needs no source, and writes nothing. Raises UsageError if there is no such firing."""
    with context.store.peek() as tx:
        row = find_firing(tx, id)
        assert tx is not None
        attempts = tx.history.attempts(row.seq)
        schedule = None if row.revision is None else tx.schedules.definition(row.revision)
    firing = Firing.of(row)
    payload = decode_payload(row.payload) if row.payload else None
    return FiringDetails(
        firing=firing,
        work=str(schedule.work) if schedule else f"use_case {firing.use_case}",
        inputs=_inputs(schedule, row, firing, payload) if schedule else payload or {},
        output=row.output,
        next_attempt_at=to_datetime(row.ready_at) if firing.status is Status.PENDING else None,
        past_attempts=list(map(PastAttempt.of, attempts)),
        elevated=schedule.run_as_sudo if schedule else bool(row.elevated),
        key=row.key,
        metadata=decode_payload(row.metadata) if row.metadata else None,
    )


def _inputs(
    schedule: Schedule, row: FiringRow, firing: Firing, tenant_data: object
) -> dict[str, Any] | None:
    zone, is_for_tenant = schedule.zone_for(row.zone), schedule.group == TENANTS
    fire = SimpleNamespace(
        id=firing.id,
        at=firing.at,
        local=firing.at.astimezone(zone.tzinfo),
        previous_at=optional_datetime(schedule.rule.before(row.instant, zone)),
        schedule=firing.schedule,
        target=firing.target,
        tenant=Target(row.target, row.zone or "UTC", data=tenant_data) if is_for_tenant else None,
        attempt=max(firing.attempts, 1),
        manual=firing.manual,
        elevated=schedule.run_as_sudo,
    )
    try:
        return evaluate_inputs(schedule.inputs, cast(Fire, fire))
    except WorkFailed:
        return None
