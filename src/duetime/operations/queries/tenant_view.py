"""One tenant: how each schedule last went for it, when each next fires, and what it owns."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from duetime.model.identity import occurrence_key_of
from duetime.model.schedule import Schedule
from duetime.model.target import TENANTS
from duetime.operations.context import AppContext
from duetime.operations.names import declared_names, stored_name
from duetime.operations.queries import recurrence_views
from duetime.operations.queries.directory import look_up
from duetime.operations.queries.paging import MOST_COUNTED, Page, numbered_page
from duetime.operations.queries.recurrence_views import RecurrenceView
from duetime.operations.queries.schedules import ScheduleView, coming_of
from duetime.operations.queries.search import TimerPage, soonest_first, timer_page
from duetime.operations.records import Firing
from duetime.store.reports.instants import InstantQueries
from duetime.store.reports.recent import Recent
from duetime.store.reports.search import Search
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload

_SCHEDULES_A_PAGE = 30
_OCCURRENCES_READ = 10
_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Tenant:
    tz: str
    added_at: datetime
    data: Any


@dataclass(frozen=True, slots=True)
class ForTenant:
    schedule: ScheduleView
    last: Firing | None
    """Among the schedule's latest occurrences."""
    next_at: datetime | None
    remark: str
    """What a holiday did to `next_at`."""


@dataclass(frozen=True, slots=True)
class TenantView:
    id: str
    tenant: Tenant | None = None
    """None if it was never added, or was removed. It may have firings and timers all the same."""
    schedules: list[ForTenant] = field(default_factory=list)
    page: int = 1
    pages: int = 1
    timers: TimerPage = field(default_factory=TimerPage)
    """The pending ones whose target it is."""
    recurrences: Page[RecurrenceView] = field(default_factory=Page)
    """Those whose owner it is."""


def tenant_view(context: AppContext, tx: Transaction | None, id: str, page: int = 1) -> TenantView:
    """`page` is of the schedules."""
    if tx is None:
        return TenantView(id)
    row = tx.targets.find(TENANTS, [id]).get(id)
    names, page, pages = numbered_page(_per_tenant(context, tx), page, _SCHEDULES_A_PAGE)
    schedules = [
        _for_tenant(tx, stored_name(context, tx, view.name), schedule, view, id, row)
        for schedule, view in look_up(context.model, tx, tx.now, names)
    ]
    timers = Search(tx.session).timers_of_target(id, MOST_COUNTED + 1)
    return TenantView(
        id,
        _tenant(row) if row else None,
        [each for each in schedules if row or each.last],
        page,
        pages,
        timer_page(tx, soonest_first(timers), size=_SHOWN),
        recurrence_views.search(context, tx, None, owner=id, size=_SHOWN),
    )


def _tenant(row: TargetRow) -> Tenant:
    return Tenant(row.zone, to_datetime(row.added_at), row.data and decode_payload(row.data))


def _per_tenant(context: AppContext, tx: Transaction) -> list[str]:
    declared, known = context.model.schedules, declared_names(context.model, tx)
    names = [name for name, schedule in declared.items() if schedule.group == TENANTS]
    rows = tx.schedules.fanning_out_to(TENANTS)
    names += (row.name for row in rows if row.revision is not None and row.name not in known)
    return sorted(names, key=str.casefold)


def _for_tenant(
    tx: Transaction,
    queue: str,
    schedule: Schedule,
    view: ScheduleView,
    id: str,
    row: TargetRow | None,
) -> ForTenant:
    zone_name = row.zone if row else None
    rule, zone = schedule.rule, schedule.zone_for(zone_name)
    keys = Recent(tx.session).keys(queue, _OCCURRENCES_READ)
    # Zones to the east may be so far ahead that its own latest is not among the newest.
    if (latest := rule.before(tx.now + 1, zone)) is not None:
        keys.append(occurrence_key_of(rule, latest, zone))
    firings = InstantQueries(tx.session).firings_of(queue, keys, id) if keys else []
    last = max(firings, key=lambda each: (each.instant <= tx.now, each.instant), default=None)
    after = max(tx.now, row.takes_part_from - 1) if row else tx.now
    coming = coming_of(schedule, after, 1 if row else 0, zone_name)
    return ForTenant(
        view,
        Firing.of(last) if last else None,
        next(iter(coming.instants), None),
        next(iter(coming.remarks), ""),
    )
