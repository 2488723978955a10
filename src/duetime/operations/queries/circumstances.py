"""What a firing's own revision says of it. Its schedule may have changed since."""

import json
from dataclasses import dataclass

from duetime.model.target import TENANTS
from duetime.operations.queries.firings import find_firing
from duetime.operations.queries.recurrences import holiday_remarks
from duetime.operations.records import Firing
from duetime.store.reports.instants import InstantQueries
from duetime.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Circumstances:
    recurrence: str | None = None
    """Its target, if that is a recurrence's key…"""
    tenant: str | None = None
    """…or a tenant."""
    zone: str = "UTC"
    """In which its cadence was read."""
    remark: str = ""
    """What a holiday did to its instant."""
    after: str | None = None
    upstream: dict[str, int] | None = None
    """What the work sees as `fire.upstream`, if `after` released it."""


def circumstances_of(tx: Transaction, id: str) -> Circumstances:
    """Raises UsageError if there is no such firing."""
    row = find_firing(tx, id)
    target = row.target or None
    if row.revision is None:
        return Circumstances(tenant=target if tx.targets.find(TENANTS, [row.target]) else None)
    schedule = tx.schedules.definition(row.revision)
    if schedule.is_per_recurrence:
        remark = holiday_remarks(tx, row.queue, [Firing.of(row)]).get(row.id, "")
        return Circumstances(recurrence=target, zone=row.zone or "UTC", remark=remark)
    zone = schedule.zone_for(row.zone)
    counts = InstantQueries(tx.session).upstream_counts(row.seq) if schedule.after else None
    return Circumstances(
        tenant=target if schedule.group == TENANTS else None,
        zone=(schedule.rule.own_zone or zone).name,
        remark=schedule.rule.remark(row.instant, zone),
        after=schedule.after,
        upstream=json.loads(counts) if counts else None,
    )
