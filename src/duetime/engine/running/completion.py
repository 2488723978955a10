"""Writing the end of a claim, fenced by its token.

`complete` is for work that simply returned. Any other end has an `AttemptResult`, which
`tx.results.settle` writes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from duetime.engine.running.incidents import note_incidents
from duetime.model.policies import OnCrash
from duetime.store.states import State
from duetime.store.tables.claims import HeldClaim
from duetime.store.tables.results import AttemptResult
from duetime.store.transaction import Transaction


def complete(tx: Transaction, claims: Iterable[tuple[int, int]], *, skip_locked: bool) -> int:
    """Complete each (seq, token) that is still held under that token. Returns how many were.

    The recorder calls this for a batch, and `fire.transaction()` for its own firing.
    """
    by_token: dict[int, list[int]] = defaultdict(list)
    for seq, token in claims:
        by_token[token].append(seq)
    return sum(
        tx.results.complete(seqs, token, skip_locked=skip_locked)
        for token, seqs in by_token.items()
    )


def end_claims(
    tx: Transaction,
    held: list[HeldClaim],
    result_for: Callable[[HeldClaim, OnCrash], AttemptResult],
    runner: str | None,
) -> dict[int, State]:
    """End claims that no worker will report on. Returns the new state of each that it ended."""

    def result_of(claim: HeldClaim) -> AttemptResult:
        if claim.revision is None:
            return result_for(claim, "rerun")  # A timer.
        planned = tx.schedules.definition(claim.revision)
        result = result_for(claim, planned.on_crash)
        if planned.is_hosted and result.outcome:
            doubt = "It was claimed ahead, so its handler may or may not have run"
            return result._replace(reason=f"{result.error}. {doubt}")
        return result

    results = list(map(result_of, held))
    states = tx.results.settle(results, runner)
    ended = zip(held, results, strict=True)
    note_incidents(tx, ((c, result, states[c.seq]) for c, result in ended if c.seq in states))
    tx.claims.unpark(claim.queued_target for claim in held if claim.revision is not None)
    return states
