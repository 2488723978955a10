"""Everything that some text may name: a firing, schedules, tenants, timers and recurrences."""

from dataclasses import dataclass, field

from duetime.model.identity import parse_firing_id
from duetime.model.target import TENANTS
from duetime.operations.context import AppContext
from duetime.operations.names import declared_names
from duetime.operations.queries import recurrence_views
from duetime.operations.queries.commands import commands
from duetime.operations.queries.paging import MOST_COUNTED, Page, numbered_page
from duetime.operations.queries.recurrence_views import RecurrenceView
from duetime.operations.records import Firing
from duetime.store.reports.names import ScheduleNames
from duetime.store.reports.queues import PENDING_TIMERS
from duetime.store.reports.search import (
    DEAD_TIMERS,
    NEWEST_FIRINGS,
    Search,
    TimerMatch,
)
from duetime.store.states import State
from duetime.store.transaction import Transaction

_SHOWN = 10
_TIMERS_A_PAGE = 30
_TENANTS_READ = 1_000
_TIMERS_READ = {
    PENDING_TIMERS: (1_000, "{:,} of the pending timers"),
    DEAD_TIMERS: (300, "{:,} of the dead timers"),
    NEWEST_FIRINGS: (500, "the newest {:,} firings, for timers that have started or ended"),
}


@dataclass(frozen=True, slots=True)
class NamedSchedule:
    name: str
    formerly: list[str]
    command: str | None
    in_use: bool
    """False for one that is neither declared here nor in force, as when it was retired."""


@dataclass(frozen=True, slots=True)
class NamedTenant:
    id: str
    tz: str


@dataclass(frozen=True, slots=True)
class TimerPage:
    items: list[Firing] = field(default_factory=list)
    total: int = 0
    """Counted as far as MOST_COUNTED + 1."""
    page: int = 1
    pages: int = 1


@dataclass(frozen=True, slots=True)
class Found:
    firing: Firing | None = None
    schedules: list[NamedSchedule] = field(default_factory=list)
    schedule_count: int = 0
    tenants: list[NamedTenant] = field(default_factory=list)
    tenant_count: int = 0
    timers: TimerPage = field(default_factory=TimerPage)
    recurrences_by_key: Page[RecurrenceView] = field(default_factory=Page)
    recurrences_by_owner: Page[RecurrenceView] = field(default_factory=Page)
    cut_short: list[str] = field(default_factory=list)
    """Where not all was read, the part that was. Such as "1,000 of the tenants"."""


def search(context: AppContext, tx: Transaction | None, text: str, page: int = 1) -> Found:
    """`page` is of the timers."""
    if tx and (key := parse_firing_id(text)) and (row := tx.history.find(key)):
        return Found(firing=Firing.of(row))
    schedules = _schedules(context, tx, text)
    if tx is None:
        return Found(schedules=schedules[:_SHOWN], schedule_count=len(schedules))
    tenants, unread_tenants = _tenants(tx, text)
    timers, unread_timers = _timers(tx, text)
    return Found(
        schedules=schedules[:_SHOWN],
        schedule_count=len(schedules),
        tenants=tenants[:_SHOWN],
        tenant_count=len(tenants),
        timers=timer_page(tx, timers, page),
        recurrences_by_key=recurrence_views.search(context, tx, None, text, size=_SHOWN),
        recurrences_by_owner=recurrence_views.search(context, tx, None, owner=text, size=_SHOWN),
        cut_short=unread_tenants + unread_timers,
    )


def soonest_first(matches: list[TimerMatch]) -> list[int]:
    """Their row numbers. Those that have ended come last, and newest first."""

    def order(match: TimerMatch) -> tuple[bool, int, int]:
        has_ended = match.state >= State.COMPLETED
        return has_ended, -match.ready_at if has_ended else match.ready_at, match.seq

    return [match.seq for match in sorted(matches, key=order)]


def timer_page(
    tx: Transaction, seqs: list[int], page: int = 1, size: int = _TIMERS_A_PAGE
) -> TimerPage:
    shown, page, pages = numbered_page(seqs, page, size)
    return TimerPage(list(map(Firing.of, tx.history.rows(shown))), len(seqs), page, pages)


def _schedules(context: AppContext, tx: Transaction | None, text: str) -> list[NamedSchedule]:
    """Those whose names, present and former, and command line hold each word between them."""
    declared, listed_as = context.model.schedules, declared_names(context.model, tx)
    stored = ScheduleNames(tx.session).all() if tx else {}
    in_use = {listed_as.get(name, name): is_in_force for name, is_in_force in stored.items()}
    in_use |= dict.fromkeys(declared, True)
    formerly = {name: {*each.formerly} for name, each in declared.items()}
    for row in tx.renames.all().values() if tx else ():
        formerly.setdefault(listed_as.get(row.queue, row.queue), set()).add(row.name)
    lines, words, found = commands(context.model, tx), text.casefold().split(), []
    for name, is_in_use in in_use.items():
        others = sorted(formerly.get(name, set()) - {name})
        known_by = " ".join([name, *others, lines.get(name, "")]).casefold()
        if all(word in known_by for word in words):
            found.append(NamedSchedule(name, others, lines.get(name), is_in_use))
    return sorted(found, key=lambda each: (each.name != text, not each.in_use, each.name))


def _tenants(tx: Transaction, text: str) -> tuple[list[NamedTenant], list[str]]:
    rows, has_more = Search(tx.session).tenants_holding(text, _TENANTS_READ)
    zones = dict(rows) | {id: row.zone for id, row in tx.targets.find(TENANTS, [text]).items()}
    found = [NamedTenant(id, zones[id]) for id in sorted(zones, key=lambda id: (id != text, id))]
    return found, [f"{_TENANTS_READ:,} of the tenants"] if has_more else []


def _timers(tx: Transaction, text: str) -> tuple[list[int], list[str]]:
    """Whole matches come first, or customer-2 would be lost among customer-200 and its like."""
    reads, partial, cut_short = Search(tx.session), [], []
    whole = reads.timers_of_target(text, MOST_COUNTED + 1) + reads.timers_with_key(text)
    for among, (most, words) in _TIMERS_READ.items():
        holding, has_more = reads.timers_holding(text, among, most)
        partial += holding
        if has_more:
            cut_short.append(words.format(most))
    seqs = dict.fromkeys(soonest_first(whole) + soonest_first(partial))
    return list(seqs)[: MOST_COUNTED + 1], cut_short
