"""What both databases offer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from duetime import forks
from duetime.clock import Clock
from duetime.durations import HOUR, SECOND
from duetime.errors import Advice, StoreError, StoreUnavailable, UsageError, advice_in
from duetime.store import migrations
from duetime.store.caller_transaction import CallerTransaction
from duetime.store.foreign import DriverConnection, driver_connection
from duetime.store.location import Location
from duetime.store.session import Session
from duetime.store.transaction import Transaction

_T = TypeVar("_T")
Block = AbstractContextManager[Transaction]

DEFAULT_TIMEOUT = 30 * SECOND
_MIGRATION_TIMEOUT = HOUR
_LOCK_WAITS = (0.1, 0.1, 0.2, 0.2, 0.5, 0.5, 1.5, 0.5, 0.5, 1.5, 0.5, 1.5)
"""Seconds for each try at altering a table. Everyone else queues behind a try, so most are short.
Some outlast PostgreSQL's deadlock_timeout, which is when autovacuum gives way."""


class UserTransaction(ABC):
    """The open transaction of a `fire.transaction()` block, which work writes through."""

    store: "Store"
    session: Session
    is_open = True
    """Until the block is left."""
    failure: StoreError | None = None
    """Why it has been rolled back before its block ended."""
    trouble: StoreUnavailable | None = None
    """Set when a statement failed through no fault of the work."""

    @abstractmethod
    def connection(self, *, is_async: bool) -> Any:
        """The driver's connection, as the work gets it."""

    @abstractmethod
    def commit_with(self, last_write: Callable[[Session], int]) -> bool:
        """Make one more UPDATE, and commit if it changes a row. Returns whether it did."""

    @abstractmethod
    def close(self) -> None:
        """Roll back, unless it has committed, and give up the connection."""

    @abstractmethod
    def take_back(self) -> None:
        """From another thread: the work is hung, so free what its transaction holds."""

    def require_open(self) -> None:
        """Otherwise a statement would commit by itself, or within another firing's block."""
        if not self.is_open:
            raise UsageError("the connection of fire.transaction() was used after its block")
        if self.failure:
            raise self.failure


USER_TRANSACTION: ContextVar[UserTransaction | None] = ContextVar("duetime", default=None)
"""Set inside `fire.transaction()`, so that calls on the app join it."""


def refuse_to_end(*_: object) -> Any:
    """Stands in for the methods by which work could end its transaction early."""
    raise UsageError(
        "the connection of fire.transaction() cannot be committed, rolled back or closed by hand."
        " Leave the block to commit, or raise to roll back."
    )


class Framework(Protocol):
    """Has connections of its own to a store's database, and owns their transactions: Django."""

    alias: str
    how_to_migrate: str

    def is_in_transaction(self) -> bool:
        """Whether this thread has one open that calls on the app must join."""

    def join(self, *, writes: bool) -> Block: ...

    def begin_user_transaction(self) -> UserTransaction: ...

    async def off_the_loop(self, call: Callable[[], _T]) -> _T:
        """On the thread that has a coroutine's connection."""


class Store(ABC):
    framework: Framework | None = None

    def __init__(
        self, location: Location, clock: Clock | None, migrate: bool, pool_size: int
    ) -> None:
        self.location, self.clock, self.pool_size = location, clock, pool_size
        self._migrates = migrate
        self._is_checked = False
        self._forget_connections()
        forks.hold_still(self._hold_still)
        forks.reset_in_child(self._reset_in_child)

    def transaction(self, timeout: int = DEFAULT_TIMEOUT, *, for_heartbeat: bool = False) -> Block:
        """Commits when the block ends, and rolls back if it raises.

        On PostgreSQL, `timeout` bounds each wait: for a connection, a lock or an answer, and the
        server's wait for our next statement.
        """
        return self._joined(writes=True) or self._checked()._write(timeout, for_heartbeat)

    @contextmanager
    def transaction_on(self, connection: object) -> Iterator[Transaction]:
        """For a `connection=` that may be None. It reads and writes any table, all or nothing."""
        if connection is None:
            with self.transaction() as tx:
                yield tx
            return
        with self.within(driver_connection(connection)) as tx, tx.all_or_nothing():
            tx.session.begin_writing()
            step = migrations.LATEST if self._is_checked else self._step_in(tx)
            if step < migrations.LATEST:
                raise self._needs_migrating(step)
            yield tx

    def statement(self) -> Block:
        """For a write that is a single statement, and so needs no transaction around it."""
        return self._joined(writes=True) or self._checked()._write_once()

    def read(self, timeout: int = DEFAULT_TIMEOUT) -> Block:
        """Waits for no writer."""
        return self._joined() or self._checked()._read(timeout)

    @contextmanager
    def peek(self, *, at_any_step: bool = False) -> Iterator[Transaction | None]:
        """Read without creating anything. None if duetime has never been here.

        Tables that an earlier release made are brought up to date first, unless the reader can do
        without: its caller may hold a transaction that the migration would wait for.
        """
        if not self._is_checked and not self.is_joining():
            if not self._exists():
                yield None
                return
            with self._peek() as tx:
                step = self._step_in(tx)
                if at_any_step or not 0 < step < migrations.LATEST:
                    yield tx if step else None
                    return
        with self._joined() or self._checked()._browse() as tx:
            yield tx

    def migrate(self, lock_waits: Sequence[float] = _LOCK_WAITS) -> tuple[int, int]:
        """Bring the tables up to date. Returns the step that they were at, and the one now."""
        step = self._step()
        if step < migrations.LATEST:
            try:
                step = self._apply_steps(lock_waits)
            except StoreError as error:
                if not step:
                    raise
                raise type(error)(f"{error}. " + advice_in(self._needs_migrating(step))) from None
        self._is_checked = True
        return step, max(step, migrations.LATEST)

    def begin_user_transaction(self, timeout: int) -> UserTransaction:
        """It is rolled back if the work holds it up for longer than `timeout`."""
        with self._checked().errors():
            if self.framework:
                return self.framework.begin_user_transaction()
            return self._begin_user_transaction(timeout)

    def is_joining(self) -> bool:
        """Whether a block would now be part of a transaction that the caller has open."""
        return bool(
            self._user_transaction() or (self.framework and self.framework.is_in_transaction())
        )

    @contextmanager
    def errors(self) -> Iterator[None]:
        """A block in which the driver's errors become StoreError and StoreUnavailable."""
        try:
            yield
        except Exception as error:
            if ours := self.translate(error):
                raise ours from None
            raise

    @abstractmethod
    def translate(self, error: BaseException) -> StoreError | None:
        """None if the error is not the driver's."""

    @abstractmethod
    def on_callers(self, given: DriverConnection) -> CallerTransaction:
        """As `within`, for a connection that is known to lead here."""

    @abstractmethod
    def within(self, given: DriverConnection) -> AbstractContextManager[CallerTransaction]:
        """The transaction that is open on the caller's own driver connection."""

    @abstractmethod
    def close(self) -> None:
        """Close idle connections. The store reconnects if it is used again."""

    def _checked(self) -> "Store":
        if not self._is_checked:
            if not self._migrates and (step := self._step()) < migrations.LATEST:
                raise self._needs_migrating(step)
            self.migrate()
        return self

    def _checked_for_caller(self) -> "Store":
        """For `connection=`, whose statements need only the first step.

        A migration may be waiting for the caller's own transaction, so it gets one short try.
        """
        if self._is_checked or not self._step():
            return self._checked()
        if self._migrates:
            with suppress(StoreError):
                self.migrate(_LOCK_WAITS[:1])
        return self

    def _step(self) -> int:
        if not self._exists():
            return 0
        with self._peek() as tx:
            return self._step_in(tx)

    def _step_in(self, tx: Transaction) -> int:
        return migrations.step_of(tx.session, self.location)

    def _apply_steps(self, lock_waits: Sequence[float]) -> int:
        for tries, wait in enumerate(lock_waits):
            if tries:
                time.sleep(3 * wait)  # Those who queued behind the last try catch up.
            with suppress(migrations.TablesInUse), self._write(_MIGRATION_TIMEOUT) as tx:
                return migrations.apply(tx.session, self.location, wait)
        raise StoreUnavailable(f"{self.location}: a long transaction is using duetime's tables")

    def _needs_migrating(self, step: int) -> StoreError:
        if self.framework:
            what = "older duetime tables" if step else "no duetime tables"
            return StoreError(f"{self.location} has {what}. Run: {self.framework.how_to_migrate}")
        if not step:
            return StoreError(
                f"{self.location} has no duetime tables. "
                + Advice("Call app.migrate().", cli="Run: duetime db migrate")
            )
        return StoreError(
            f"The tables in {self.location} are at step {step}, and this duetime needs"
            f" {migrations.LATEST}. As their owner, "
            + Advice("call app.migrate().", cli="run: duetime db migrate")
        )

    def _joined(self, *, writes: bool = False) -> Block | None:
        """Inside `fire.transaction()`, or the framework's, a block in that transaction."""
        if open := self._user_transaction():
            return self._on(open.session)
        if self.framework and self.framework.is_in_transaction():
            self._checked()
            return self.framework.join(writes=writes)
        return None

    def _user_transaction(self) -> UserTransaction | None:
        open = USER_TRANSACTION.get()
        is_here = open and open.is_open and open.store.location.address == self.location.address
        return open if is_here else None

    @contextmanager
    def _on(self, session: Session) -> Iterator[Transaction]:
        with self.errors():
            yield Transaction(session)

    def _exists(self) -> bool:
        return True

    def _browse(self) -> Block:
        """For a reader that asks many questions."""
        return self._read(DEFAULT_TIMEOUT)

    def _peek(self) -> Block:
        """The same, in a database that may not be ours."""
        return self._browse()

    def _write_once(self) -> Block:
        return self._write(DEFAULT_TIMEOUT)

    @abstractmethod
    def _read(self, timeout: int) -> Block: ...

    @abstractmethod
    def _write(self, timeout: int, for_heartbeat: bool = False) -> Block: ...

    @abstractmethod
    def _begin_user_transaction(self, timeout: int) -> UserTransaction: ...

    @abstractmethod
    def _forget_connections(self) -> None:
        """Start with no connections and fresh locks: when new, and in a forked child."""

    def _hold_still(self) -> AbstractContextManager[None]:
        """Lasts from just before a fork until just after it, in the parent."""
        return nullcontext()

    def _reset_in_child(self) -> None:
        # Kept for ever: closing the parent's connections from here would harm the parent.
        _INHERITED.append(vars(self).copy())
        self._forget_connections()


_INHERITED: list[object] = []
