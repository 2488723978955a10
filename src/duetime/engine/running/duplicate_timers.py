"""Keeping a timer's key unique across the names of a renamed use case.

Each name has its own queue, and the unique index sees one queue at a time. A producer that knows
only one name can so set a key twice, and that is put right when either timer is about to start.
"""

from duetime.model.declared import Model
from duetime.store.tables.claims import Claim
from duetime.store.transaction import Transaction


def skip_duplicates(tx: Transaction, model: Model, ready: dict[str, list[Claim]]) -> bool:
    """Takes those that it skips out of `ready`. Returns whether there were any."""
    if not model.former_works:
        return False
    skipped: set[int] = set()
    for queue, claims in ready.items():
        if len(queues := model.timer_queues(queue)) > 1:
            skipped.update(tx.timers.skip_duplicates([claim.seq for claim in claims], queues))
    for queue in list(ready) if skipped else ():
        ready[queue] = [claim for claim in ready[queue] if claim.seq not in skipped]
        if not ready[queue]:
            del ready[queue]
    return bool(skipped)
