"""Which schedules and use cases are failing now, with what error and since when.

Work is failing from a failed attempt until it next succeeds for the same target. This goes by a
sample of each queue's failures, so neither history nor a great fan-out makes it slower.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from duetime.durations import DAY
from duetime.errors import gist
from duetime.model.identity import is_timer_queue
from duetime.operations.queries.siblings import latest_by_target
from duetime.operations.records import is_snooze
from duetime.status import Status
from duetime.store.reports.failures import Failure, Failures, Sibling
from duetime.store.states import State
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction

_UNFINISHED_READ = 100
_FINAL_READ = 20
_TIMERS_READ = 1_000
_TIMERS_REMEMBERED_FOR = DAY
"""The success that followed an older failure may have been pruned."""


@dataclass(frozen=True, slots=True)
class Failing:
    error: str
    """The gist of the latest."""
    since: int
    """When the first attempt failed that no success has followed."""
    firing: str
    """The id of the one that failed last."""
    status: Status
    """Of that firing. It is pending or running while it has retries left."""
    target: str | None
    has_other_targets: bool
    may_be_older: bool
    """The reading stopped before it came to a success."""


def failing_queues(tx: Transaction, only: Iterable[str] | None = None) -> dict[str, Failing]:
    """By queue: a schedule's name, or `timer:` and a use case's. Retired schedules are left out."""
    queues = Failures(tx.session).queues() if only is None else list(only)
    rows = tx.schedules.named(queues)
    found = {queue: _failing(tx, queue, rows.get(queue)) for queue in queues}
    return {queue: failing for queue, failing in found.items() if failing}


def _failing(tx: Transaction, queue: str, row: ScheduleRow | None) -> Failing | None:
    if row and row.retired_at is not None:
        return None
    reads = Failures(tx.session)
    sample = reads.sample(queue, _UNFINISHED_READ, _FINAL_READ)
    if not (sample := [each for each in sample if not _is_snoozed(each)]):
        return None
    if is_timer_queue(queue):
        failures = _of_timers(tx, queue, sample)
        is_cut = len(failures) >= _FINAL_READ
    else:
        failures, is_cut = _of_schedule(tx, queue, sample)
    if not failures:
        return None
    last = max(failures, key=lambda each: (each.last_at, each.seq))
    # Successes may have been pruned from between the older failures.
    unbroken = [f for f in failures if f is last or not (row and row.is_pruned(f.instant))]
    return Failing(
        gist(reads.error(last)),
        min(each.first_at for each in unbroken),
        last.id,
        last.state.status,
        last.target or None,
        has_other_targets=any(each.target != last.target for each in failures),
        may_be_older=is_cut or len(unbroken) < len(failures),
    )


def _is_snoozed(failure: Failure) -> bool:
    return failure.state is State.RETRYABLE and is_snooze(failure.reason)


def _is_final(firing: Failure | Sibling) -> bool:
    return firing.state in (State.FAILED, State.DEAD)


def _of_timers(tx: Transaction, queue: str, sample: list[Failure]) -> list[Failure]:
    oldest = tx.now - _TIMERS_REMEMBERED_FOR
    if not (sample := [each for each in sample if not _is_final(each) or each.last_at >= oldest]):
        return []
    newest = max(each.seq for each in sample)
    success = Failures(tx.session).last_timer_completed(queue, newest, _TIMERS_READ)
    return [each for each in sample if not success or (each.last_at, each.seq) > success]


def _of_schedule(tx: Transaction, name: str, sample: list[Failure]) -> tuple[list[Failure], bool]:
    """The failures that no success has followed, and whether there may be older ones."""
    siblings, is_cut = latest_by_target(tx, name, {each.target: each.hash for each in sample})
    failures = [each for each in sample if _stands(each, siblings[each.target])]
    # The sample holds only the newest, so each target is followed back to its last success.
    earlier: list[int] = []
    may_be_older = False
    for target in {each.target for each in failures}:
        streak = list(takewhile(lambda each: not each.has_succeeded, siblings[target]))
        earlier += (each.seq for each in streak if _is_final(each))
        may_be_older |= is_cut and len(streak) == len(siblings[target])
    known = {each.seq for each in sample}
    older = Failures(tx.session).among([seq for seq in earlier if seq not in known])
    return failures + [f for f in older if _stands(f, siblings[f.target])], may_be_older


def _stands(failure: Failure, siblings: list[Sibling]) -> bool:
    """A final failure that is not among its target's latest firings is history."""
    if _is_final(failure) and all(each.seq != failure.seq for each in siblings):
        return False
    when = (failure.last_at, failure.occurrence_key)
    return not any(
        each.has_succeeded and (each.finished_at or 0, each.occurrence_key) > when
        for each in siblings
    )
