"""Storing what running commands have written so far, for `duetime logs` to follow."""

from contextlib import suppress

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.pool import WorkerPool
from duetime.engine.service import Service
from duetime.errors import StoreError


class OutputWriter(Service):
    poll = SECOND

    def __init__(self, context: RunnerContext, pool: WorkerPool) -> None:
        super().__init__()
        self._context, self._pool = context, pool
        self._written: dict[Attempt, str | None] = {}

    def step(self) -> None:
        outputs = {
            attempt: attempt.output
            for attempt in self._pool.attempts()
            if attempt.batch.handler.work.name.kind == "command"
        }
        changed = [
            (attempt.claim.seq, attempt.batch.token, output)
            for attempt, output in outputs.items()
            # A later attempt first finds the output of the one before it.
            if output != self._written.get(attempt, "" if attempt.claim.attempts else None)
        ]
        # The other services tell of an outage, and the attempt's end stores its output anyway.
        with suppress(StoreError):
            if changed:
                with self._context.transaction() as tx:
                    tx.results.save_output(changed)
            self._written = outputs
