"""A request that takes effect once, however often and to whichever process it is sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from enum import StrEnum
from typing import NamedTuple

from duetime.durations import DAY
from duetime.errors import DuetimeError, UsageError
from duetime.store.store import Store
from duetime.store.tables.confirmations import Confirmations, Progress
from duetime.store.transaction import Transaction

_GOOD_FOR = DAY
_REMEMBERED_FOR = 2 * _GOOD_FOR


class AlreadyDone(DuetimeError):
    """An earlier sending of this confirmation has done all that it asks."""


class Effect(StrEnum):
    """What is known of an action that an error cut short."""

    NONE = "none"
    PART = "part"
    WHOLE = "whole"
    UNKNOWN = "unknown"


class ConfirmationId(NamedTuple):
    drawn_at: int
    """When the question was put. It is the "now" of what was agreed to."""
    key: str


class Confirmation:
    """An action writes in its transactions, so the action and its record commit together.

    Without an id nothing is stored, and each request counts.
    """

    def __init__(self, id: ConfirmationId | None = None) -> None:
        self.id = id
        self.progress = Progress()
        """As last committed."""
        self._is_in_doubt = False

    @property
    def effect(self) -> Effect:
        if self._is_in_doubt:
            return Effect.UNKNOWN
        if self.progress.is_done:
            return Effect.WHOLE
        return Effect.PART if self.progress.queued else Effect.NONE

    @contextmanager
    def transaction(self, store: Store) -> Iterator[Transaction]:
        """For an action that takes only one."""
        with self.step(store) as (tx, progress):
            yield tx
            progress.is_done = True

    @contextmanager
    def step(self, store: Store) -> Iterator[tuple[Transaction, Progress]]:
        """One transaction of several, which updates the progress. Raises AlreadyDone."""
        with store.transaction() as tx:
            self._catch_up(tx)
            progress = copy(self.progress)
            yield tx, progress
            if self.id and progress != self.progress:
                confirmations = Confirmations(tx.session)
                confirmations.save(*self.id, progress)
                confirmations.forget_old(tx.now - _REMEMBERED_FOR)
            # Only the commit is left, and it may succeed though its answer never comes.
            self._is_in_doubt = progress.is_done or progress.queued > self.progress.queued
        self.progress, self._is_in_doubt = progress, False

    def _catch_up(self, tx: Transaction) -> None:
        """With what other sendings have done."""
        if not self.id:
            return
        self.progress = Confirmations(tx.session).lock(*self.id)
        if self.progress.is_done:
            raise AlreadyDone("that confirmation has already taken effect")
        if abs(tx.now - self.id.drawn_at) > _GOOD_FOR:
            raise UsageError(
                "That confirmation was over a day old, so it was not acted on."
                " Check this one, which is up to date."
            )
