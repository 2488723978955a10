"""Entering `Fail`, `Skip` and `Snooze` in the ledger, without an entry for each of thousands."""

from collections import defaultdict

from duetime.engine.running.attempt import Attempt
from duetime.model.identity import schedule_of, use_case_of
from duetime.model.verdicts import Skip, Snooze
from duetime.store.tables.ledger import Entry, Kind
from duetime.store.transaction import Transaction

_MOST_REASONS = 10
"""Of one batch. The others are counted together, and each firing has its own."""


def enter_verdicts(tx: Transaction, attempts: list[Attempt]) -> None:
    instants: dict[tuple[str, Kind, str], list[int]] = defaultdict(list)
    for attempt in attempts:
        assert attempt.result is not None
        key = (attempt.claim.queue, _kind_of(attempt), attempt.result.reason or "")
        if key not in instants and len(instants) >= _MOST_REASONS:
            key = (*key[:2], "for various reasons")
        instants[key].append(attempt.claim.instant)
    for (queue, kind, reason), times in instants.items():
        detail = f"{name}: {reason}" if (name := use_case_of(queue)) else reason
        span = min(times), max(times), len(times)
        tx.ledger.record_or_extend(Entry(kind, schedule_of(queue), detail, None, *span))


def _kind_of(attempt: Attempt) -> Kind:
    if isinstance(attempt.verdict, Snooze):
        return "snoozed"
    return "skipped" if isinstance(attempt.verdict, Skip) else "failed"
