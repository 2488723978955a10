"""`fire.transaction()`: the work's writes and the firing's completion, in one commit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from duetime.errors import DuetimeError, UsageError
from duetime.store.store import USER_TRANSACTION, Store, UserTransaction
from duetime.store.transaction import Transaction


class ClaimLost(DuetimeError):
    """This runner no longer speaks for the firing, so its writes were rolled back."""


class ClaimToken(NamedTuple):
    """The right to complete one firing."""

    address: str
    seq: int
    schedule: str | None
    token: int
    lease: int

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()

    def __repr__(self) -> str:
        return f"<Ticket for row {self.seq}>"


class FencedTransaction:
    def __init__(
        self, store: Store, claim_token: ClaimToken, stopped: Callable[[], str | None]
    ) -> None:
        self._store, self._ticket, self._stopped = store, claim_token, stopped
        self._is_used = False

    def __enter__(self) -> Any:
        self._begin()
        USER_TRANSACTION.set(self._loan)
        return self._loan.connection

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        USER_TRANSACTION.set(None)
        self._end(succeeded=kind is None)

    async def __aenter__(self) -> Any:
        import asyncio

        try:
            await _on_own_thread(self._begin)
        except asyncio.CancelledError:
            if hasattr(self, "_loan"):
                await _on_own_thread(lambda: self._end(succeeded=False))
            raise
        USER_TRANSACTION.set(self._loan)
        return self._loan.async_connection()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        USER_TRANSACTION.set(None)
        await _on_own_thread(lambda: self._end(succeeded=kind is None))

    def _begin(self) -> None:
        if self._is_used:
            raise UsageError(
                "an attempt has one fire.transaction() block, since leaving it completes the firing"
            )
        self._is_used = True
        lease = self._ticket.lease
        # On SQLite every heartbeat waits for this block.
        self._loan: UserTransaction = self._store.lend(
            lease if self._store.location.is_postgres else lease // 3
        )

    def _end(self, *, succeeded: bool) -> None:
        try:
            if succeeded:
                if self._loan.is_open:
                    self._complete(Transaction(self._loan.session))
                self._loan.end(commit=True)
        finally:
            self._loan.end(commit=False)

    def _complete(self, tx: Transaction) -> None:
        _, seq, schedule, token, _ = self._ticket
        if reason := self._stopped():
            raise ClaimLost(f"fire.transaction() was rolled back: the attempt was {reason}")
        tx.session.let_go_of_now()
        if not tx.results.complete([seq], token):
            raise ClaimLost("fire.transaction() was rolled back: another runner has this firing")
        if schedule:
            tx.claims.release([schedule], [seq])


async def _on_own_thread(call: Callable[[], None]) -> None:
    """Not the loop's pool: blocks waiting for the lock could fill it, and starve the holder.

    The call always finishes, even when the awaiting task is cancelled.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1, "duetime-transaction")
    done = asyncio.wrap_future(executor.submit(call))
    executor.shutdown(wait=False)
    try:
        await asyncio.shield(done)
    except asyncio.CancelledError:
        await asyncio.gather(done, return_exceptions=True)
        raise
