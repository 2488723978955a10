"""How a schedule's latest instants went."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from duetime.durations import MINUTE
from duetime.model.identity import is_wall_time, time_in
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.records import is_snooze
from duetime.status import Status
from duetime.store.reports.ledger import LedgerPages
from duetime.store.reports.occurrences import OccurrenceQueries
from duetime.store.reports.recent import Begun, Brief, Recent
from duetime.store.states import State
from duetime.store.tables.tallies import Pruned
from duetime.store.transaction import Transaction
from duetime.times import to_datetime

_DROPPED = "dropped"
_UNCOUNTED = "uncounted"
"""An old fan-out whose failures, if it had any, lie behind too many newer ones to be seen."""

_WORST_FIRST = (
    Status.DEAD,
    Status.FAILED,
    Status.RUNNING,
    Status.PENDING,
    Status.SKIPPED,
    Status.CANCELLED,
    _UNCOUNTED,
    Status.COMPLETED,
)
_UNFINISHED = {Status.PENDING, Status.RUNNING}
_MOST_GLANCED_AT = 100
_LISTED_READ = 10_000


@dataclass(frozen=True, slots=True)
class OccurrenceSummary:
    """One instant, or a range of dropped ones."""

    at: datetime
    status: str
    """The worst among its firings, or "dropped", or "uncounted"."""
    firing: str | None = None
    """The id of its firing, unless it is a fan-out."""
    counts: dict[str, int] = field(default_factory=dict)
    at_least: tuple[str, ...] = ()
    """The statuses whose counts were cut short."""
    reason: str | None = None
    zone: str | None = None
    """Of one of a fan-out's targets: the one whose instant `at` is."""
    local: datetime | None = None
    """The wall time that all of a fan-out's zones share, in place of `zone`."""
    retrying: bool = False
    """A firing is pending because an attempt did not complete, and not for a snooze."""
    retries: int = 0
    """How many of a fan-out's pending firings are so."""
    may_have_more_retries: bool = False


def recent_outcomes(
    tx: Transaction, schedule: str, count: int, *, counted: bool = False
) -> list[OccurrenceSummary]:
    """Oldest first. Fan-outs have their counts only if `counted`."""
    recent = Recent(tx.session)
    newest = recent.newest(schedule, count)
    if any(row.target for row in newest) or (counted and not newest):
        by_key = _recorded(tx, schedule, count, counted)
        recorded = set(by_key)
        if unrecorded := [key for key in recent.keys(schedule, count) if key not in recorded]:
            by_key |= _estimated(recent, schedule, unrecorded, counted)
        by_key |= _with_retries(recent, schedule, by_key, counted)
    else:
        recorded = set()
        by_key = {
            row.occurrence_key: OccurrenceSummary(
                to_datetime(row.instant),
                row.state.status,
                row.id(schedule),
                retrying=_awaits_a_retry(row),
            )
            for row in newest
        }
    for pruned in tx.tallies.get(schedule).newest:
        if (key := pruned.occurrence_key) not in recorded:
            by_key[key] = _with_pruned(by_key.get(key), pruned, counted)
    outcomes = list(by_key.values())
    outcomes += (
        OccurrenceSummary(
            to_datetime(entry.last),
            _DROPPED,
            counts={_DROPPED: entry.total} if entry.total else {},
            reason=entry.detail,
        )
        for entry in LedgerPages(tx.session).page(schedule, count)
        if entry.kind == _DROPPED and entry.last is not None
    )
    return sorted(outcomes, key=lambda outcome: outcome.at)[-count:]


def _awaits_a_retry(firing: Brief | Begun) -> bool:
    return firing.state is State.RETRYABLE and not is_snooze(firing.reason)


def _with_retries(
    recent: Recent, schedule: str, by_key: dict[int, OccurrenceSummary], counted: bool
) -> dict[int, OccurrenceSummary]:
    """Those that have firings which await a retry. A record counts them only as pending."""
    if all(each.status == Status.COMPLETED for each in by_key.values()):
        return {}
    most = MOST_COUNTED if counted else _MOST_GLANCED_AT
    begun, retries = recent.begun(schedule, most + 1), Counter[int]()
    for each in filter(_awaits_a_retry, begun):
        retries[each.occurrence_key] += each.total
    is_cut = sum(each.total for each in begun) > most
    return {
        key: replace(
            outcome,
            retrying=True,
            retries=min(retries[key], outcome.counts.get(Status.PENDING, 0)),
            may_have_more_retries=is_cut,
        )
        for key, outcome in by_key.items()
        if key in retries
    }


def _with_pruned(
    outcome: OccurrenceSummary | None, pruned: Pruned, counted: bool
) -> OccurrenceSummary:
    status = pruned.state.status
    outcome = outcome or OccurrenceSummary(to_datetime(pruned.instant), status)
    counts = Counter(outcome.counts) + Counter({status: pruned.total} if counted else {})
    worst = min(outcome.status, status, key=_WORST_FIRST.index)
    return replace(outcome, status=worst, counts=dict(counts))


def _recorded(
    tx: Transaction, schedule: str, count: int, counted: bool
) -> dict[int, OccurrenceSummary]:
    recent, keys = Recent(tx.session), tx.occurrences.newest_keys(schedule, count)
    found = OccurrenceQueries(tx.session).counts(schedule, keys, _LISTED_READ) if keys else {}
    expanding = {each.occurrence_key for each in recent.expansions(schedule, _MOST_GLANCED_AT)}
    outcomes = {}
    for key, (record, counts) in found.items():
        present = {*counts, Status.RUNNING} if key in expanding else counts
        if status := next((each for each in _WORST_FIRST if each in present), None):
            outcomes[key] = OccurrenceSummary(
                to_datetime(record.instant),
                status,
                counts={str(each): total for each, total in counts.items()} if counted else {},
                local=to_datetime(time_in(key)).replace(tzinfo=None) if is_wall_time(key) else None,
            )
    return outcomes


def _estimated(
    recent: Recent, schedule: str, keys: list[int], counted: bool
) -> dict[int, OccurrenceSummary]:
    """For occurrences with no record: those of recurrences, and those of an older release.

    Only what did not complete is indexed by state, so the completed are what is left over.
    """
    most = MOST_COUNTED if counted else _MOST_GLANCED_AT
    sizes = recent.sizes(schedule, keys, most + 1) if counted else {}
    expanding = {
        expansion.occurrence_key for expansion in recent.expansions(schedule, _MOST_GLANCED_AT)
    }
    tallies = recent.uncompleted(schedule, most + 1)
    by_key: defaultdict[int, Counter[str]] = defaultdict(Counter)
    by_state: Counter[State] = Counter()
    for tally in tallies:
        by_key[tally.occurrence_key][tally.state.status] += tally.total
        by_state[tally.state] += tally.total
    # Where a count was cut short, it is whole only for instants after the oldest firing it saw.
    # Unfinished firings are not read newest first, so a count of those is whole for none.
    horizons = {
        state: min(t.first_created_at for t in tallies if t.state is state) + MINUTE
        if state > State.COMPLETED
        else float("inf")
        for state, total in by_state.items()
        if total > most
    }

    def outcome_of(first: Brief) -> OccurrenceSummary:
        counts = by_key[first.occurrence_key]
        if first.state is not State.COMPLETED:
            counts[first.state.status] = max(1, counts[first.state.status])
        unsure = {state.status for state, horizon in horizons.items() if first.instant <= horizon}
        present = {*counts, Status.RUNNING} if first.occurrence_key in expanding else counts
        otherwise = _UNCOUNTED if unsure - _UNFINISHED else Status.COMPLETED
        status = next((each for each in _WORST_FIRST if each in present), otherwise)
        outcome = OccurrenceSummary(to_datetime(first.instant), status, zone=first.zone)
        if not counted:
            return outcome
        size = sizes.get(first.occurrence_key, 0)
        if not unsure and size > counts.total():
            counts[Status.COMPLETED] = size - counts.total()
        at_least = unsure | {Status.COMPLETED} if size > most else unsure
        return replace(outcome, counts=dict(counts), at_least=tuple(sorted(at_least)))

    return {first.occurrence_key: outcome_of(first) for first in recent.samples(schedule, keys, 1)}
