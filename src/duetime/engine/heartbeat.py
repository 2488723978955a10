"""A runner's place among the others: its identity, its lease, and the heartbeat that keeps it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from duetime.cadence import zone_data_version
from duetime.clock import SYSTEM_CLOCK
from duetime.durations import DAY, SECOND, roughly
from duetime.engine.planning import reconciler
from duetime.engine.service import Service
from duetime.engine.settings import Settings
from duetime.errors import StoreUnavailable
from duetime.model.declared import Model
from duetime.store.store import Store
from duetime.store.tables.runners import RunnerRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST, format_time

BELIEVABLE_SILENCE = 400 * DAY


class ClockNotBelieved(StoreUnavailable):
    """Like a database that is away, it may be put right while the runner waits."""

    def __init__(self, now: int, last_heartbeat: int) -> None:
        super().__init__(
            f"the clock says {format_time(now)}, which is {roughly(now - last_heartbeat)} after the"
            " last heartbeat, and is not believed. Correct it or, if it is right, start the runner"
            " with --trust-clock."
        )


def random_id() -> int:
    return int.from_bytes(os.urandom(8)) >> 2


class Member(Service):
    def __init__(self, store: Store, model: Model, settings: Settings, *, ad_hoc: bool) -> None:
        super().__init__()
        self.store = store
        self.model = model
        self.settings = settings
        self.clock = store.clock or SYSTEM_CLOCK
        self.id = random_id()
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.poll = min(settings.lease // 6, 5 * SECOND)
        self.started_at: int | None = None
        self.busy_at = 0
        """Tells a runner that is full from one that has stopped claiming."""
        self.steady_since = 0
        """When its heartbeats last resumed after a gap. Others may have had the same trouble."""
        self.ad_hoc = ad_hoc
        self._heard_at = 0
        self._declared: Model | None = None
        self._first_tried_at: float | None = None
        store.patience = min(store.patience, max(settings.lease // 2, SECOND))

    @property
    def has_declared(self) -> bool:
        return self.model is self._declared

    def monotonic(self) -> int:
        return round(self.clock.monotonic() * SECOND)

    def holds_lease(self, now: int) -> bool:
        """With time to spare, so that nothing is claimed just as the others give it up."""
        return now <= self._heard_at + self.settings.lease * 3 // 4

    def is_steady(self, now: int) -> bool:
        return abs(now - self._heard_at) <= self.settings.lease // 2

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self.store.transaction() as tx:
            self._check_clock(tx.now, self._heard_at)
            yield tx

    def step(self) -> None:
        """Beat. The first beat, or one after being given up, also declares the model."""
        model = self.model
        if self._first_tried_at is None:
            self._first_tried_at = self.clock.monotonic()
        with self.store.transaction() as tx:
            if self.started_at is None:
                self._arrive(tx, waited=self.clock.monotonic() - self._first_tried_at)
            else:
                self._check_clock(tx.now, self._heard_at)
                if not self.is_steady(tx.now):
                    self.steady_since = tx.now
            if model is not self._declared or not tx.runners.beat(self.id, self.busy_at):
                self._enrol(tx, model)
            now = tx.now
        self._heard_at, self._declared = now, model
        if self.started_at is None:
            self.started_at = now

    def leave(self, tx: Transaction) -> None:
        tx.runners.leave(self.id)
        if not self.ad_hoc:
            reconciler.reconcile(tx, self.name)

    def _arrive(self, tx: Transaction, waited: float) -> None:
        self._check_clock(tx.now, tx.runners.last_heartbeat() or LATEST)
        had_trouble = waited * SECOND > self.settings.lease // 2
        self.steady_since = tx.now if had_trouble else tx.runners.database_started_at() or 0

    def _enrol(self, tx: Transaction, model: Model) -> None:
        use_cases = [] if self.ad_hoc else [w.name for w in model.works if w.kind == "use_case"]
        row = RunnerRow(
            self.id,
            self.name,
            int(self.ad_hoc),
            self.started_at or tx.now,
            tx.now,
            self.settings.lease,
            zone_data_version(),
            msgspec.json.encode(use_cases).decode(),
        )
        if self.ad_hoc:
            tx.runners.enrol(row, ())
        else:
            reconciler.declare(tx, row, model, is_start=self.started_at is None)

    def _check_clock(self, now: int, last_heartbeat: int) -> None:
        if now > last_heartbeat + BELIEVABLE_SILENCE and not self.settings.trust_clock:
            raise ClockNotBelieved(now, last_heartbeat)
