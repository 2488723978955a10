"""`fire.transaction()`: the work's writes and the firing's completion, in one commit."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec

from duetime.clock import SYSTEM_CLOCK
from duetime.engine.coroutines import on_own_thread
from duetime.engine.running.completion import complete
from duetime.engine.running.pace import TimeSpent
from duetime.errors import DuetimeError, StoreUnavailable, UsageError
from duetime.store import Location, store_at
from duetime.store.session import Session
from duetime.store.store import USER_TRANSACTION, Store, UserTransaction
from duetime.store.transaction import Transaction
from duetime.work.orm import load_orm

_T = TypeVar("_T")


class ClaimLost(DuetimeError):
    """This runner no longer speaks for the firing, so its writes were rolled back."""


class ClaimToken(NamedTuple):
    """All that a process needs to complete one firing."""

    address: str
    seq: int
    token: int
    lease: int
    alias: str | None = None
    """The framework's name for the database, if its transactions are the store's."""

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()

    def __repr__(self) -> str:
        return f"<ClaimToken for row {self.seq}>"  # The address may hold a password.


class TransactionBlock:
    """What `fire.transaction()` returns, for `with` or `async with`."""

    def __init__(
        self,
        store: Store,
        claim: ClaimToken,
        stopped: Callable[[], str | None],
        spent: TimeSpent | None = None,
    ) -> None:
        self._spent = None if store.location.is_postgres else spent
        self._clock = store.clock or SYSTEM_CLOCK
        self._store, self._claim, self._stopped = store, claim, stopped
        self.has_committed = False
        self.trouble: StoreUnavailable | None = None
        """Set if the store, and not the work, kept the block from committing."""
        self._pid = os.getpid()
        self._is_used = False
        self._open: UserTransaction | None = None

    def __enter__(self) -> Any:
        return self._join(self._begin(), is_async=False)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        USER_TRANSACTION.set(None)
        self._end(error)

    async def __aenter__(self) -> Any:
        import asyncio

        try:
            return self._join(await self._off_the_loop(self._begin), is_async=True)
        except asyncio.CancelledError as error:
            await self.__aexit__(None, error, None)
            raise

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        USER_TRANSACTION.set(None)
        await self._off_the_loop(lambda: self._end(error))

    def take_back(self) -> None:
        if transaction := self._open:
            transaction.take_back()

    async def _off_the_loop(self, call: Callable[[], _T]) -> _T:
        framework = self._store.framework
        return await (framework.off_the_loop if framework else on_own_thread)(call)

    def _begin(self) -> UserTransaction:
        if self._is_used:
            raise UsageError(
                "an attempt has one fire.transaction() block, since leaving it completes the firing"
            )
        self._is_used = True
        lease = self._claim.lease
        # On SQLite every heartbeat waits for this block.
        timeout = lease if self._store.location.is_postgres else lease // 3
        self._asked_at = self._clock.monotonic()
        try:
            self._open = self._store.begin_user_transaction(timeout)
        except StoreUnavailable as error:
            self.trouble = error
            raise
        self._began_at = self._clock.monotonic()
        return self._open

    def _join(self, transaction: UserTransaction, *, is_async: bool) -> Any:
        USER_TRANSACTION.set(transaction)
        return transaction.connection(is_async=is_async)

    def _end(self, error: BaseException | None) -> None:
        # A child that the work forked shares the connection, and must leave it to its parent.
        if not (transaction := self._open) or os.getpid() != self._pid:
            return
        try:
            if error is None:
                self._commit(transaction)
        finally:
            if self._spent:
                self._spent.waiting_for_write_lock += self._began_at - self._asked_at
                self._spent.holding_write_lock += self._clock.monotonic() - self._began_at
            try:
                self._open = None
                transaction.close()
            finally:
                self.trouble = transaction.trouble

    def _commit(self, transaction: UserTransaction) -> None:
        if reason := self._stopped():
            raise ClaimLost(f"fire.transaction() was rolled back: the attempt was {reason}")
        if transaction.trouble:  # The work has caught it, and gone on without that write.
            raise transaction.trouble
        self.has_committed = transaction.commit_with(self._complete)
        if not self.has_committed:
            raise ClaimLost("fire.transaction() was rolled back: another runner has this firing")

    def _complete(self, session: Session) -> int:
        session.forget_now()
        claims = [(self._claim.seq, self._claim.token)]
        return complete(Transaction(session), claims, skip_locked=False)


def read_claim(claim_token: str) -> tuple[Store, ClaimToken]:
    """For work in a process of its own."""
    claim = msgspec.json.decode(claim_token, type=ClaimToken)
    return _store(claim.address, claim.alias), claim


@cache
def _store(address: str, alias: str | None) -> Store:
    store = store_at(Location(address), migrate=False)
    if alias:
        store.framework = load_orm().transactions_for(store, alias)
    return store
