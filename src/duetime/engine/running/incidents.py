"""Noting, with the end of an attempt, what someone should be told of it."""

from collections import defaultdict
from collections.abc import Iterable

from duetime.engine.log import both_ends
from duetime.store.states import State
from duetime.store.tables.alerts import Example, Incident, Trouble
from duetime.store.tables.claims import Claim, HeldClaim
from duetime.store.tables.results import AttemptResult
from duetime.store.transaction import Transaction

_LONGEST_TEXT = 9_000

Ending = tuple[Claim | HeldClaim, AttemptResult, State]


def note_incidents(tx: Transaction, endings: Iterable[Ending], mailed: Iterable[int] = ()) -> None:
    """One for each queue and kind. `mailed` are the rows whose output is wanted in any case."""
    found: dict[tuple[str, Trouble], list[Ending]] = defaultdict(list)
    wanted = set(mailed)
    for claim, result, state in endings:
        if result.outcome == "crashed":
            found[claim.queue, Trouble.CRASHED].append((claim, result, state))
        elif state in (State.DEAD, State.FAILED):
            found[claim.queue, Trouble.FAILED].append((claim, result, state))
        elif state is State.COMPLETED and result.output and claim.seq in wanted:
            found[claim.queue, Trouble.OUTPUT].append((claim, result, state))
    tx.alerts.note([Incident(*key, len(each), _example(*each[-1])) for key, each in found.items()])


def _example(claim: Claim | HeldClaim, result: AttemptResult, state: State) -> Example:
    text = "\n\n".join(part.strip("\n") for part in (result.error, result.output) if part)
    return Example(
        both_ends(text, _LONGEST_TEXT),
        claim.id,
        claim.occurrence_key,
        claim.target,
        claim.instant,
        claim.instant,
        is_dead=state is State.DEAD,
        will_rerun=state <= State.RETRYABLE,
    )
