"""`fire.transaction()` for work that runs in a process of its own."""

from functools import cache

import msgspec

from duetime.engine.running.user_transaction import ClaimToken, FencedTransaction
from duetime.store import Location, store_at
from duetime.store.store import Store


def transaction_for(claim_token: str) -> FencedTransaction:
    parsed = msgspec.json.decode(claim_token, type=ClaimToken)
    # Such work is never asked to stop: it is killed.
    return FencedTransaction(_store(parsed.address), parsed, stopped=lambda: None)


@cache
def _store(address: str) -> Store:
    return store_at(Location(address), migrate=False)
