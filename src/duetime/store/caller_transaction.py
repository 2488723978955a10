"""Our statements in a transaction that the caller begins and ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from duetime.store.session import Session
from duetime.store.transaction import Transaction


class CallerTransaction(Transaction):
    def __init__(self, session: Session, commits_at_once: Callable[[], bool]) -> None:
        super().__init__(session)
        self.commits_at_once = commits_at_once
        """Whether a write would commit by itself. Asking may have the driver send its BEGIN."""

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Several statements as one, whether or not the connection is in a transaction."""
        begin, keep = "SAVEPOINT duetime_batch", "RELEASE duetime_batch"
        undo = ["ROLLBACK TO duetime_batch", keep]
        if self.commits_at_once():
            begin, keep, undo = "BEGIN", "COMMIT", ["ROLLBACK"]
        self.session.run(begin)
        try:
            yield
            self.session.run(keep)
        except BaseException:
            with suppress(Exception):  # The failure may have ended the transaction already.
                for statement in undo:
                    self.session.run(statement)
            raise
