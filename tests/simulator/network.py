"""What lies between the processes and the store: delays, refusals and lost answers.

Others act just before and just after each transaction, and never inside one, since a task that
waited for a lock would stop the only thread.
"""

from contextlib import contextmanager
from functools import partial

from duetime.errors import StoreUnavailable
from tests.simulator.model.history import SECOND


class Network:
    def __init__(self, store, scheduler, random, on_commit):
        """Wraps the store's public methods, in place."""
        self.read_only_until = 0
        self.is_calm = False
        self.traps = []
        """Each is called once, in whichever task has just committed, before it gets its answer."""
        self._scheduler, self._random, self._on_commit = scheduler, random, on_commit
        self._is_in_block = False
        self._begin = store.begin_user_transaction
        store.begin_user_transaction = self._begin_user_transaction
        store.read = partial(self._read, store.read)
        store.transaction = partial(self._write, store.transaction, can_roll_back=True)
        store.statement = partial(self._write, store.statement, can_roll_back=False)

    @contextmanager
    def _read(self, begin, *args, **options):
        is_nested = self._is_in_block
        self._delay()
        self._is_in_block = True
        try:
            with begin(*args, **options) as tx:
                yield tx
        finally:
            self._is_in_block = is_nested
        self._delay()

    @contextmanager
    def _write(self, begin, *args, can_roll_back, **options):
        if self._is_in_block:
            with begin(*args, **options) as tx:
                yield tx
            return
        self._delay()
        # A refusal may come at once, or after the caller has done all but commit.
        if not can_roll_back or self._random.random() < 0.7:
            self._refuse_if_read_only()
        self._is_in_block = True
        try:
            with begin(*args, **options) as tx:
                yield tx
                self._refuse_if_read_only()
        finally:
            self._is_in_block = False
        # Most commits are heartbeats, which would otherwise spring most of the traps.
        self._answer(trap_chance=0.05 if options.get("for_heartbeat") else 0.5)

    def _begin_user_transaction(self, *args, **options):
        self._delay()
        if self._random.random() < 0.5:
            self._refuse_if_read_only()
        transaction = self._begin(*args, **options)
        transaction.commit_with = partial(self._commit, transaction, transaction.commit_with)
        transaction.close = partial(self._close, transaction, transaction.close)
        self._is_in_block = True
        return transaction

    def _commit(self, transaction, commit_with, last_write):
        self._refuse_if_read_only()
        has_committed = commit_with(last_write)
        transaction.close()  # Others act while the answer is on its way, and need the lock.
        if has_committed:
            self._answer(trap_chance=0.5)
        return has_committed

    def _close(self, transaction, close):
        if transaction.is_open:
            self._is_in_block = False
            close()

    def _answer(self, trap_chance):
        self._on_commit()
        if self.traps and self._random.random() < trap_chance:
            self.traps.pop(0)()
        self._delay()

    def _delay(self):
        """A few milliseconds, and now and then long enough for whole steps of others."""
        if not self._is_in_block:
            chance = self._random.random
            longest = 3 * SECOND if chance() < 0.02 and not self.is_calm else 4000
            self._scheduler.sleep(1 + int(chance() * longest))

    def _refuse_if_read_only(self):
        if self._scheduler.clock.elapsed < self.read_only_until:
            raise StoreUnavailable("the database is read-only")
