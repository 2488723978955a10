"""Firings of one queue that were claimed together."""

import math
from collections import deque

from duetime.engine.context import RunnerContext
from duetime.engine.running.handlers import Handler
from duetime.store.tables.claims import Claim


class Batch:
    """Its workers each take the next waiting firing, until there is none."""

    def __init__(
        self,
        context: RunnerContext,
        handler: Handler,
        claims: list[Claim],
        *,
        token: int,
        claimed_at: int,
        workers: int,
    ) -> None:
        self.context, self.handler, self.token = context, handler, token
        self.queue = claims[0].queue
        self.workers = min(workers, len(claims))
        self.vacancies = 0
        """How many more workers it was sized for, which join it as they come free."""
        self.is_claimed_ahead = len(claims) > workers
        """Whether some of its firings wait for a worker to finish another."""
        self.waiting = deque(claims)
        self.unrecorded = {claim.seq for claim in claims}
        """The rows that have been claimed but not yet recorded as ended."""
        self.suspects = {claim.seq for claim in claims if claim.is_suspect}
        self.claimed_at = claimed_at
        """By the store's clock."""
        self.began = context.clock.monotonic()
        self.start_by = math.inf
        """By the same clock, when those that still wait for a host go back."""
