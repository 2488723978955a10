"""The inputs of a stored firing, as its own revision has them, before conversion."""

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from duetime.model.expressions import evaluate_inputs
from duetime.model.fire import Fire
from duetime.model.identity import Origin
from duetime.model.target import TENANTS, Target
from duetime.model.work import WorkFailed
from duetime.store.tables.schedules import parse_definition
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload

if TYPE_CHECKING:
    from duetime.store.reports.history import FiringRow


def inputs_of(row: "FiringRow") -> dict[str, Any] | None:
    """None if they cannot be worked out."""
    if row.revision is not None and row.definition is None:
        return {}
    try:
        payload = decode_payload(row.payload) if row.payload else None
        return _evaluated(row, row.definition, payload) if row.definition else payload or {}
    except (WorkFailed, ValueError):
        return None


def _evaluated(row: "FiringRow", definition: str, payload: Any) -> dict[str, Any]:
    schedule, at = parse_definition(definition), to_datetime(row.instant)
    zone, is_for_tenant = schedule.zone_for(row.zone), schedule.group == TENANTS
    recurrence = payload if schedule.is_per_recurrence else {}
    previous = recurrence.get("previous_at", schedule.rule.before(row.instant, zone))
    fire = SimpleNamespace(
        id=row.id,
        at=at,
        local=at.astimezone(zone.tzinfo),
        previous_at=None if previous is None else to_datetime(previous),
        schedule=row.schedule,
        target=row.target or None,
        tenant=Target(row.target, row.zone or "UTC", data=payload) if is_for_tenant else None,
        owner=recurrence.get("owner"),
        attempt=max(row.attempts, 1),
        manual=row.origin in (Origin.BACKFILLED, Origin.BY_HAND),
        elevated=schedule.run_as_sudo,
    )
    return evaluate_inputs(schedule.inputs, cast(Fire, fire)) | (recurrence.get("input") or {})
