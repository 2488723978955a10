"""Django's transactions as duetime's: joining `atomic()`, and `fire.transaction()` as one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, OperationalError, connections, transaction

from duetime import forks
from duetime.django import lending
from duetime.django.connections import on_orms_thread
from duetime.errors import StoreError, StoreUnavailable, UsageError
from duetime.store.foreign import driver_connection
from duetime.store.session import Session
from duetime.store.sqlite.callers import CallerSession as SqliteCaller
from duetime.store.store import Store, UserTransaction
from duetime.store.transaction import Transaction

_T = TypeVar("_T")
_SECONDS_IN_LINE = 15


class DjangoTransactions:
    how_to_migrate = "python manage.py migrate"

    def __init__(self, store: Store, alias: str) -> None:
        self.store, self.alias = store, alias
        self._new_line()
        forks.reset_in_child(self._new_line)

    def is_in_transaction(self) -> bool:
        connection = connections[self.alias]
        return connection.in_atomic_block and not lending.is_borrowed(connection)

    def begin_user_transaction(self) -> UserTransaction:
        return _Atomic(self)

    async def off_the_loop(self, call: Callable[[], _T]) -> _T:
        """On the attempt's own thread, where the async ORM runs too."""
        return await on_orms_thread(call)

    @contextmanager
    def in_line(self) -> Iterator[None]:
        """For SQLite, whose own wait for the write lock is slow and unfair."""
        if not self._line.acquire(timeout=_SECONDS_IN_LINE):
            raise StoreUnavailable(f"{self.store.location}: database is locked")
        try:
            yield
        finally:
            self._line.release()

    @contextmanager
    def join(self, *, writes: bool) -> Iterator[Transaction]:
        connection = connections[self.alias]
        connection.validate_no_broken_transaction()
        try:
            with (
                connection.wrap_database_errors,
                self.store.within(driver_connection(connection)) as tx,
            ):
                if writes:
                    _take_the_write_lock(tx)
                yield tx
        except DatabaseError:
            connection.set_rollback(True)  # As after a failed write of the ORM's.
            raise

    def _new_line(self) -> None:
        self._line = threading.Lock()


class _Atomic(UserTransaction):
    def __init__(self, owner: DjangoTransactions) -> None:
        self.store, self._connection = owner.store, connections[owner.alias]
        if owner.is_in_transaction() or lending.is_in_own_transaction(self._connection):
            raise UsageError(
                "fire.transaction() must be the outermost atomic() block, since leaving it commits."
                " Inside a block of your own, use fire.complete(connection)."
            )
        try:
            self._blocks: ExitStack | None = self._begin(owner)
        except (OperationalError, InterfaceError) as error:
            cause = self.store.location.scrub(str(error)).strip().partition("\n")[0]
            raise StoreUnavailable(f"{self.store.location}: {cause}") from None

    def connection(self, *, is_async: bool) -> Any:
        return self._connection.connection

    def commit_with(self, last_write: Callable[[Session], int]) -> bool:
        if self._connection.get_rollback():
            raise StoreError(
                "fire.transaction() was marked for rollback: by set_rollback, or by a database"
                " error that the work caught. Put what may fail in an atomic() of its own."
            )
        try:
            with self._connection.wrap_database_errors:
                if not last_write(self.session):
                    return False
            self._leave()
        except (OperationalError, InterfaceError) as error:
            if isinstance(ours := self.store.translate(error.__cause__ or error), StoreUnavailable):
                self.trouble = ours
            raise
        return True

    def close(self) -> None:
        self.is_open = False
        if self._blocks:
            self._connection.set_rollback(True)
            self._leave()

    def take_back(self) -> None:
        """Only its own thread may touch Django's connection."""

    def _begin(self, owner: DjangoTransactions) -> ExitStack:
        needs_line = not (self.store.location.is_postgres or lending.is_borrowed(self._connection))
        with ExitStack() as blocks:
            line = blocks.enter_context(ExitStack())
            line.enter_context(owner.in_line() if needs_line else nullcontext())
            blocks.enter_context(transaction.atomic(owner.alias))
            if needs_line:
                self._connection.on_commit(line.close)  # Ahead of the work's own hooks.
            given = driver_connection(self._connection)
            with self._connection.wrap_database_errors, self.store.within(given) as tx:
                self.session = tx.session
                _take_the_write_lock(tx)
            return blocks.pop_all()

    def _leave(self) -> None:
        blocks, self._blocks, began_on = self._blocks, None, self._connection.connection
        assert blocks is not None
        try:
            blocks.close()
        finally:
            # Django drops a connection on which even a rollback fails.
            if self._connection.connection is not began_on:
                self.trouble = StoreUnavailable(f"{self.store.location}: the connection was lost")


def _take_the_write_lock(tx: Transaction) -> None:
    """On SQLite, a transaction that has only read cannot wait for it."""
    if isinstance(tx.session, SqliteCaller):
        tx.session.begin_writing()
