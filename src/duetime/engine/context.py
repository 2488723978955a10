"""What all of a runner's services share: who it is, its store, its clock and its lease."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from duetime.clock import SYSTEM_CLOCK
from duetime.durations import DAY, SECOND, roughly
from duetime.engine.environment import Environment
from duetime.engine.settings import Settings
from duetime.engine.threads import Threads
from duetime.errors import Advice, StoreUnavailable
from duetime.model.declared import Model
from duetime.store.store import Block, Store
from duetime.store.transaction import Transaction
from duetime.times import format_time

BELIEVABLE_SILENCE = 400 * DAY


class ClockNotBelieved(StoreUnavailable):
    """Like a database that is away, it may be put right while the runner waits."""

    def __init__(self, now: int, last_heartbeat: int) -> None:
        super().__init__(
            f"the clock says {format_time(now)}, which is {roughly(now - last_heartbeat)} after the"
            " last heartbeat, and is not believed. Correct it or, if it is right, start the runner"
            + Advice(" with trust_clock=True.", cli=" with --trust-clock.")
        )


class RunnerContext:
    def __init__(
        self,
        store: Store,
        model: Model,
        settings: Settings,
        threads: Threads,
        random: Random,
        *,
        environment: Environment | None = None,
        ad_hoc: bool = False,
    ) -> None:
        """An `ad_hoc` runner only fires by hand: it holds a lease, but declares nothing."""
        self.store, self.model, self.settings, self.threads = store, model, settings, threads
        self.clock, self._random = store.clock or SYSTEM_CLOCK, random
        self.environment, self.ad_hoc = environment or Environment(), ad_hoc
        self.id = self.random_id()
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.store_timeout = min(max(settings.lease // 2, SECOND), 30 * SECOND)
        self.clock_offset = 0
        """The store's clock less the monotonic one, as of the last heartbeat."""
        # The rest are times by the store's clock.
        self.started_at: int | None = None
        self.heartbeat_at = 0
        self.steady_since = 0
        """When its heartbeats last resumed after a gap."""
        self.busy_at = 0
        """When it last found ready firings. It tells a full runner from one that is stuck."""

    def random_id(self) -> int:
        return self._random.getrandbits(62)

    def monotonic(self) -> int:
        return round(self.clock.monotonic() * SECOND)

    def holds_lease(self, now: int) -> bool:
        """With time to spare, so that nothing is claimed just as the others give it up."""
        return now <= self.heartbeat_at + self.settings.lease * 3 // 4

    def is_steady(self, now: int) -> bool:
        """Whether its own last heartbeat is recent enough for it to judge those of others."""
        return abs(now - self.heartbeat_at) <= self.settings.lease // 2

    def read(self) -> Block:
        return self.store.read(self.store_timeout)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self.store.transaction(self.store_timeout) as tx:
            self.check_clock(tx.now, self.heartbeat_at)
            yield tx

    def check_clock(self, now: int, last_heartbeat: int) -> None:
        if now > last_heartbeat + BELIEVABLE_SILENCE and not self.settings.trust_clock:
            raise ClockNotBelieved(now, last_heartbeat)
