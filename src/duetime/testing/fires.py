"""`make_fire`."""

from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from duetime.cadence import load_zone
from duetime.errors import UsageError
from duetime.model.fire import FireTransaction, require_tenant
from duetime.model.target import Target, target_id
from duetime.times import Time, format_time, parse_time, to_datetime


@dataclass
class MadeFire:
    id: str
    at: datetime
    local: datetime
    previous_at: datetime | None
    schedule: str | None
    target: str | None
    tenant: Target | None
    owner: str | None
    upstream: Mapping[str, int]
    attempt: int
    manual: bool
    elevated: bool
    cancelled: bool
    state: dict[str, Any]
    connection: object
    completed: bool = False
    """Whether the work has called `complete`."""

    @property
    def aio(self) -> "_AsyncFire":
        return _AsyncFire(self)

    def require_tenant(self, id: object) -> None:
        require_tenant(self, id)

    def complete(self, connection: object) -> None:
        self.completed = True

    def transaction(self) -> FireTransaction:
        if self.connection is None:
            raise UsageError("this work uses fire.transaction(): give make_fire a connection=")
        return nullcontext(self.connection)


class _AsyncFire(NamedTuple):
    fire: MadeFire

    async def complete(self, connection: object) -> None:
        self.fire.complete(connection)


def make_fire(
    at: Time = "2026-01-01T00:00:00Z",
    *,
    target: object = None,
    tenant: Target | None = None,
    owner: str | None = None,
    upstream: Mapping[str, int] | None = None,
    schedule: str | None = "test",
    tz: str | None = None,
    previous_at: Time | None = None,
    id: str | None = None,
    attempt: int = 1,
    manual: bool = False,
    elevated: bool = False,
    cancelled: bool = False,
    state: Mapping[str, Any] | None = None,
    connection: object = None,
) -> MadeFire:
    """A `Fire` for calling work directly. It has no database behind it.

    A schedule's `target` is taken for a tenant or, with an `owner`, for a recurrence's key.
    `schedule=None` makes a timer's.
    """
    instant, given = parse_time(at), tenant.id if tenant else target
    whose = None if given is None else target_id(given)
    zone = load_zone(tz or (str(tenant.tz) if tenant else "UTC"))
    if tenant is None and owner is None and whose and schedule:
        tenant = Target(whose, zone.name)
    stamp = format_time(instant).replace("-", "").replace(":", "")
    return MadeFire(
        id=id or f"{schedule or 'timer'}@{stamp}{f'/{whose}' if whose else ''}",
        at=to_datetime(instant),
        local=to_datetime(instant).astimezone(zone.tzinfo),
        previous_at=None if previous_at is None else to_datetime(parse_time(previous_at)),
        schedule=schedule,
        target=whose,
        tenant=tenant,
        owner=owner,
        upstream=Counter(upstream),
        attempt=attempt,
        manual=manual,
        elevated=elevated,
        cancelled=cancelled,
        state=dict(state or {}),
        connection=connection,
    )
