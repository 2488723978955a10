"""The records a page at a time: firings, dead letters, timers, runners and the ledger.

Each takes the transaction from `peek`, which is None where there is no database.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from duetime.durations import SECOND
from duetime.errors import UsageError, did_you_mean
from duetime.operations.queries.paging import MOST_COUNTED, Page
from duetime.operations.records import Firing, LedgerEntry
from duetime.store.reports.health import HealthQueries
from duetime.store.reports.ledger import LedgerPages
from duetime.store.reports.queues import SCHEDULED, QueuePages, scan_for
from duetime.store.states import State
from duetime.store.transaction import Transaction
from duetime.times import to_datetime

_PAGE_SIZE = 30
FILTERS = {
    "pending": State.NEW,
    "queued": State.PARKED,
    "running": State.RUNNING,
    "dead": State.DEAD,
    "failed": State.FAILED,
    "skipped": State.SKIPPED,
    "cancelled": State.CANCELLED,
}
"""What an index can list. A queued firing is a pending one that waits behind another."""

_QUEUES_A_PAGE = 10
_FIRINGS_A_QUEUE = 5


@dataclass(frozen=True, slots=True)
class Pile:
    """One schedule's dead letters, or one use case's timers."""

    schedule: str
    """Or "timer:NAME"."""
    count: int
    """MOST_COUNTED + 1 stands for any more than MOST_COUNTED."""
    firings: list[Firing]
    """The first few."""


@dataclass(frozen=True, slots=True)
class RunnerView:
    name: str
    live: bool
    by_hand: bool
    started_at: datetime
    heartbeat_at: datetime
    lease: float
    zone_data: str
    schedules: int
    use_cases: int
    running: int


class Fleet(NamedTuple):
    runners: list[RunnerView]
    running: list[Firing]
    """The first page of them."""


@dataclass(frozen=True, slots=True)
class Totals:
    """Each is counted as far as MOST_COUNTED + 1."""

    runners: int = 0
    running: int = 0
    dead_letters: int = 0
    timers: int = 0


def totals(tx: Transaction | None) -> Totals:
    if tx is None:
        return Totals()
    queues, most = QueuePages(tx.session), MOST_COUNTED + 1
    live = sum(row.is_live(tx.now) and not row.ad_hoc for row in tx.runners.all())
    return Totals(
        live, len(queues.running(most)), queues.count_dead(most), queues.count_timers(most)
    )


def firings_page(
    tx: Transaction | None,
    schedule: str,
    only: str | None = None,
    after: int | None = None,
    size: int = _PAGE_SIZE,
) -> Page[Firing]:
    """Unfinished ones in the order in which they wait, and others newest first."""
    if only is not None and only not in FILTERS:
        advice = did_you_mean(only, FILTERS) or f"The choices are {', '.join(FILTERS)}."
        raise UsageError(f"firings cannot be listed by {only[:100]!r}. {advice}")
    if tx is None:
        return Page()
    scan = SCHEDULED if only is None else scan_for(FILTERS[only])
    queues = QueuePages(tx.session)
    seqs = queues.page(scan, schedule, size + 1, after)
    earlier = [] if after is None else queues.page(scan.backwards(), schedule, size, after)
    firings = list(map(Firing.of, tx.history.rows(seqs[:size])))
    return Page(firings, seqs[size - 1] if len(seqs) > size else None, _nth(earlier, size))


def dead_letters(tx: Transaction | None, after: str = "") -> Page[Pile]:
    return _piles(tx, State.DEAD, after, timers=False) if tx else Page()


def count_dead(tx: Transaction | None, schedule: str) -> int:
    return QueuePages(tx.session).count(State.DEAD, schedule, MOST_COUNTED + 1) if tx else 0


def pending_timers(tx: Transaction | None, after: str = "") -> Page[Pile]:
    return _piles(tx, State.NEW, after, timers=True) if tx else Page()


def _piles(tx: Transaction, state: State, after: str, *, timers: bool) -> Page[Pile]:
    queues, scan = QueuePages(tx.session), scan_for(state)
    names = queues.on(scan, _QUEUES_A_PAGE + 1, after, timers=timers)
    piles = [
        Pile(
            name,
            queues.count(state, name, MOST_COUNTED + 1),
            list(map(Firing.of, tx.history.rows(queues.page(scan, name, _FIRINGS_A_QUEUE)))),
        )
        for name in names[:_QUEUES_A_PAGE]
    ]
    earlier = queues.before(scan, _QUEUES_A_PAGE, after, timers=timers) if after else []
    following = piles[-1].schedule if len(names) > _QUEUES_A_PAGE else None
    return Page(piles, following, _nth(earlier, _QUEUES_A_PAGE))


def _nth(cursors: Sequence[int | str], n: int) -> int | str | None:
    return cursors[n - 1] if len(cursors) >= n else None


def ledger_page(
    tx: Transaction | None,
    schedule: str | None = None,
    after: int | None = None,
    size: int = _PAGE_SIZE,
) -> Page[LedgerEntry]:
    """Newest first."""
    rows = LedgerPages(tx.session).page(schedule, size + 1, after) if tx else []
    entries = list(map(LedgerEntry.of, rows[:size]))
    newer = LedgerPages(tx.session).since(schedule, after, size) if tx and after else []
    return Page(entries, rows[size - 1].seq if len(rows) > size else None, _nth(newer, size))


def runners(tx: Transaction | None) -> Fleet:
    if tx is None:
        return Fleet([], [])
    held = QueuePages(tx.session).running(MOST_COUNTED + 1)
    running = Counter(each.runner for each in held)
    declared = HealthQueries(tx.session).declared_counts()
    views = [
        RunnerView(
            row.name,
            row.is_live(tx.now),
            bool(row.ad_hoc),
            to_datetime(row.started_at),
            to_datetime(row.heartbeat_at),
            row.lease / SECOND,
            row.zone_data,
            declared.get(row.id, 0),
            len(json.loads(row.use_cases)),
            running[row.id],
        )
        for row in tx.runners.all()
    ]
    rows = tx.history.rows([each.seq for each in held[:_PAGE_SIZE]])
    return Fleet(views, list(map(Firing.of, rows)))
