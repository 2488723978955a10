"""The store of a test: it has no connections, and borrows the test's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.core.exceptions import SynchronousOnlyOperation

from duetime.django import lending
from duetime.errors import StoreError
from duetime.store.caller_transaction import CallerTransaction
from duetime.store.foreign import DriverConnection, driver_connection
from duetime.store.store import Store, UserTransaction
from duetime.store.transaction import Transaction


class BorrowedStore(Store):
    def __init__(self, dialect: Store, alias: str) -> None:
        """`dialect` is a store of the same kind, which is never opened."""
        super().__init__(dialect.location, dialect.clock, migrate=False, pool_size=0)
        self._dialect, self._alias = dialect, alias
        self._statements = threading.RLock()

    def translate(self, error: BaseException) -> StoreError | None:
        return self._dialect.translate(error)

    def on_callers(self, given: DriverConnection) -> CallerTransaction:
        return self._dialect.on_callers(given)

    @contextmanager
    def within(self, given: DriverConnection) -> Iterator[CallerTransaction]:
        yield self.on_callers(given)

    def close(self) -> None:
        """The connection is the test's to close."""

    @contextmanager
    def _read(self, timeout: int) -> Iterator[CallerTransaction]:
        connection, thread = lending.connection_of_the_test(self._alias), threading.current_thread()
        is_main = thread is threading.main_thread()
        # Any other thread may be one that the work, which has the turn, is waiting for.
        waits = is_main or "duetime" in thread.name
        with lending.turn(waits and lending.take_turn()), self._statements, self.errors():
            if is_main:
                with suppress(SynchronousOnlyOperation):
                    connection.cursor().close()  # Refused in a test that has asked for no database.
            yield self.on_callers(driver_connection(connection.connection or connection))

    @contextmanager
    def _write(self, timeout: int, for_heartbeat: bool = False) -> Iterator[Transaction]:
        with self._read(timeout) as tx, tx.all_or_nothing():
            yield tx

    def _begin_user_transaction(self, timeout: int) -> UserTransaction:
        raise NotImplementedError  # Django's atomic() is used in its place.

    def _forget_connections(self) -> None:
        """It has none."""
