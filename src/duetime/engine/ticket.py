"""`fire.transaction()` for work that runs in a process of its own."""

from functools import cache

import msgspec

from duetime.engine.fire_transaction import FencedTransaction, Ticket
from duetime.store import Location, store_at
from duetime.store.base import Store


def transaction_for(ticket: str) -> FencedTransaction:
    parsed = msgspec.json.decode(ticket, type=Ticket)
    # Such work is never asked to stop: it is killed.
    return FencedTransaction(_store(parsed.address), parsed, stopped=lambda: None)


@cache
def _store(address: str) -> Store:
    return store_at(Location(address), migrate=False)
