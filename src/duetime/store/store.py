"""What both databases offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from duetime import forks
from duetime.clock import Clock
from duetime.durations import SECOND
from duetime.errors import StoreError, UsageError
from duetime.store import migrations
from duetime.store.location import Location
from duetime.store.session import Session
from duetime.store.transaction import Transaction

Block = AbstractContextManager[Transaction]


class Translation(ABC):
    """A block in which the driver's errors become StoreError and StoreUnavailable."""

    def __init__(self, location: Location) -> None:
        self._location = location

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error and (ours := self.of(error)):
            raise ours from None

    @abstractmethod
    def of(self, error: BaseException) -> StoreError | None:
        """None if it is not the driver's."""


class UserTransaction(ABC):
    """An open transaction on a connection that users' work writes through."""

    store: "Store"
    session: Session
    connection: Any
    is_open = True

    def async_connection(self) -> Any:
        """The same transaction, for a coroutine."""
        return self.connection

    @abstractmethod
    def end(self, *, commit: bool) -> None: ...


USER_TRANSACTION: ContextVar[UserTransaction | None] = ContextVar("duetime_loan", default=None)
"""Set inside `fire.transaction()`, so that calls on the app join it."""


def refuse_to_end(*_: object) -> Any:
    """Stands in for the methods by which work could end a lent transaction early."""
    raise UsageError(
        "the connection of fire.transaction() cannot be committed, rolled back or closed by hand."
        " Leave the block to commit, or raise to roll back."
    )


class Store(ABC):
    patience = 30 * SECOND
    """How long PostgreSQL lets a transaction of ours sit idle, holding its locks."""
    _translation: type[Translation]

    def __init__(self, location: Location, clock: Clock | None, migrate: bool) -> None:
        self.location = location
        self.clock = clock
        self.errors = self._translation(location)
        self._migrates = migrate
        self._is_checked = False
        self._forget_connections()
        forks.hold_still(self._hold_still)
        forks.reset_in_child(self._reset_in_child)

    def transaction(self) -> Block:
        """Commits when the block ends, and rolls back if it raises."""
        return self._joined() or self._checked()._write()

    def statement(self) -> Block:
        """For a write that is a single statement, and so needs no transaction around it."""
        return self._joined() or self._checked()._write_once()

    def read(self) -> Block:
        """Waits for no writer."""
        return self._joined() or self._checked()._read()

    @contextmanager
    def peek(self) -> Iterator[Transaction | None]:
        """Read without creating or changing anything. None if duetime has never been here."""
        if self._is_checked:
            with self._joined() or self._browse() as tx:
                yield tx
        elif not self._exists():
            yield None
        else:
            with self._peek() as tx:
                version = migrations.version_of(tx.session, self.location)
                if 0 < version < migrations.LATEST:
                    raise self._needs_migrating(version)
                yield tx if version else None

    def migrate(self) -> tuple[int, int]:
        """Bring the format up to date. Returns the version that it had, and the one it has."""
        version = self._version()
        if version < migrations.LATEST:
            with self._write() as tx:
                version = migrations.apply(tx.session, self.location)
        self._is_checked = True
        return version, migrations.LATEST

    def lend(self, patience: int) -> UserTransaction:
        """Begin a transaction for work to write through. It is taken back after `patience`."""
        return self._checked()._lend(patience)

    @abstractmethod
    def within(self, connection: object) -> Block:
        """The transaction that is open on the caller's own driver connection."""

    @abstractmethod
    def close(self) -> None:
        """Close idle connections. The store reconnects if it is used again."""

    def _checked(self) -> "Store":
        if not self._is_checked:
            if not self._migrates and (version := self._version()) < migrations.LATEST:
                raise self._needs_migrating(version)
            self.migrate()
        return self

    def _version(self) -> int:
        if not self._exists():
            return 0
        with self._peek() as tx:
            return migrations.version_of(tx.session, self.location)

    def _needs_migrating(self, version: int) -> StoreError:
        return StoreError(
            f"{self.location} is at format {version}, and this duetime needs {migrations.LATEST}."
            " Run: duetime db migrate"
        )

    def _joined(self) -> Block | None:
        loan = USER_TRANSACTION.get()
        if loan and loan.is_open and loan.store.location.address == self.location.address:
            return self._borrowing(loan)
        return None

    @contextmanager
    def _borrowing(self, loan: UserTransaction) -> Iterator[Transaction]:
        with self.errors:
            yield Transaction(loan.session)

    def _exists(self) -> bool:
        return True

    def _browse(self) -> Block:
        """For a reader that asks many questions."""
        return self._read()

    def _peek(self) -> Block:
        """The same, in a database that may not be ours."""
        return self._browse()

    @abstractmethod
    def _read(self) -> Block: ...

    @abstractmethod
    def _write(self) -> Block: ...

    @abstractmethod
    def _write_once(self) -> Block: ...

    @abstractmethod
    def _lend(self, patience: int) -> UserTransaction: ...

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
