"""A runner's workers, and the firings that it holds from their claim until their record."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.batch import Batch
from duetime.engine.running.hosted import HostedQueue
from duetime.engine.running.pace import Pace
from duetime.engine.running.results import handed_back, interrupted, result_of
from duetime.engine.running.worker import Worker
from duetime.model.policies import OnCrash
from duetime.store.tables.claims import Claim, HeldClaim
from duetime.store.tables.results import AttemptResult


class WorkerPool:
    def __init__(
        self,
        context: RunnerContext,
        on_ended: Callable[[Attempt], None],
        on_death: Callable[[BaseException], None],
    ) -> None:
        self.size = context.settings.concurrency
        self.pace = Pace()
        self.on_start: list[Callable[[Batch], None]] = []
        self.on_room: list[Callable[[], None]] = []
        """Called when a worker has finished, or firings have been handed back."""
        self.is_closed = False
        """Once the runner is stopping, a claim that was slow to commit starts nothing."""
        self.changed = threading.Condition()
        self._threads, self._on_ended, self._on_death = context.threads, on_ended, on_death
        # Dicts as ordered sets, so that a simulation replays exactly.
        self._workers: dict[Worker, None] = {}
        self._batches: dict[Batch, None] = {}
        self._claiming: int | None = None
        self._unstarted: deque[dict[tuple[int, int], Claim]] = deque(maxlen=100)
        """The last claiming transactions that started nothing, but may have been committed."""
        self._clock = context.clock
        self.hosted = HostedQueue(context, self)

    def workers(self) -> list[Worker]:
        with self.changed:
            return list(self._workers)

    def batches(self) -> list[Batch]:
        """Those with firings that are not yet recorded."""
        with self.changed:
            return list(self._batches)

    def attempts(self) -> list[Attempt]:
        """Those that are running."""
        return [attempt for worker in self.workers() if (attempt := worker.attempt)]

    def unfinished(self) -> set[int]:
        """The rows whose work is running, or is about to start."""
        waiting = [claim.seq for batch in self.batches() for claim in batch.waiting.copy()]
        return {*waiting, *(attempt.claim.seq for attempt in self.attempts())}

    def not_holding(self, claims: list[HeldClaim]) -> list[HeldClaim]:
        with self.changed:
            held = {(seq, batch.token) for batch in self._batches for seq in batch.unrecorded}
            return [c for c in claims if (c.seq, c.token) not in held and c.token != self._claiming]

    @contextmanager
    def claiming(self, token: int) -> Iterator[list[Batch]]:
        """Goes around a claiming transaction, and then starts the batches that it has listed."""
        batches: list[Batch] = []
        self._claiming, began = token, self._clock.monotonic()
        try:
            yield batches
            self.pace.note_claim(self._clock.monotonic() - began)
            while batches and not self.is_closed:
                self._start(batches.pop(0))
        finally:
            with self.changed:
                if batches:
                    self._unstarted.append({(c.seq, token): c for b in batches for c in b.waiting})
                self._claiming = None

    def result_of_unreported(self, claim: HeldClaim, on_crash: OnCrash, why: str) -> AttemptResult:
        """For a claim that is stored as ours, and that no worker will report on."""
        with self.changed:
            for claims in self._unstarted:
                if unstarted := claims.get((claim.seq, claim.token)):
                    return handed_back(unstarted, claim.token)
        return interrupted(claim, on_crash, why)

    def _start(self, batch: Batch) -> None:
        with self.changed:
            self._batches[batch] = None
        if batch.handler.work.host:
            self.hosted.add(batch)
        else:
            self.add_workers(batch, batch.workers)
        for listener in self.on_start:
            listener(batch)

    def add_workers(self, batch: Batch, count: int) -> None:
        for worker in self._new_workers(batch, count):
            if batch.handler.work.is_async:
                worker.loop = batch.context.environment.loop.start(self._run_async(worker))
            else:
                self._threads.run(partial(self._run, worker))

    def run_here(self, batch: Batch, may_go_on: Callable[[], bool]) -> int:
        """Have the host's thread be a worker for a while. Returns how many attempts it made."""
        [worker] = self._new_workers(batch, 1)
        try:
            worker.run_for_host(may_go_on)
        finally:
            self._remove(worker)
        return worker.attempts_made

    def run_beside_workers(self, call: Callable[[], None]) -> None:
        def run() -> None:
            try:
                call()
            except BaseException as error:
                self._on_death(error)

        self._threads.run(run)

    def _new_workers(self, batch: Batch, count: int) -> list[Worker]:
        workers = [Worker(batch, self._on_ended) for _ in range(count)]
        with self.changed:
            self._workers |= dict.fromkeys(workers)
        return workers

    def hand_back(self, batch: Batch) -> None:
        """Give up the firings of a batch that have not started."""
        batch.is_claimed_ahead = False
        with suppress(IndexError):
            while True:
                attempt = Attempt(batch.waiting.pop(), batch)
                attempt.result = handed_back(attempt.claim, batch.token)
                self._on_ended(attempt)
                self.pace.forget(batch.queue)
        self.announce_room()

    def interrupt(self) -> None:
        for batch in self.batches():
            self.hand_back(batch)
        for attempt in self.attempts():
            attempt.stop("interrupted")

    def abandon(self) -> None:
        """End the attempts that were asked to stop and have not, as if they had."""
        for attempt in self.attempts():
            if attempt.stopped:
                self._abandon(attempt)

    def replace(self, worker: Worker, attempt: Attempt) -> None:
        """Give a hung worker's place to another.

        Its firing stays running too, if ending it would let a retry or an overlap start beside it.
        """
        worker.is_replaced = True
        handler = attempt.batch.handler
        result, planned = result_of(attempt, None), handler.planned
        is_last = attempt.stopped in ("cancelled", "lost") or (result and result.is_final)
        may_overlap = not planned or (planned.on_overlap == "allow" and not planned.max_concurrency)
        if is_last and may_overlap and not handler.takes_a_place:
            self._abandon(attempt)
        self.hand_back(worker.batch)
        attempt.take_back_transaction()

    def end_stranded(self) -> None:
        """A loop that is closed under its tasks never ends them."""
        for worker in self.workers():
            if worker.loop and worker.loop.is_closed():
                worker.is_replaced = True
                if attempt := worker.attempt:
                    attempt.stopped = attempt.stopped or "interrupted"
                    self._abandon(attempt)
                self._remove(worker)
                self.hand_back(worker.batch)

    def _abandon(self, attempt: Attempt) -> None:
        if not attempt.is_abandoned:
            attempt.is_abandoned, attempt.result = True, result_of(attempt, None)
            attempt.duration = attempt.batch.context.clock.monotonic() - attempt.began
            self._on_ended(attempt)

    def forget(self, recorded: Sequence[Attempt]) -> None:
        with self.changed:
            for attempt in recorded:
                attempt.batch.unrecorded.discard(attempt.claim.seq)
            self._batches = {batch: None for batch in self._batches if batch.unrecorded}
            self.changed.notify_all()

    def wait_for(self, predicate: Callable[[], object], timeout: float | None) -> bool:
        return self._threads.wait_for(self.changed, predicate, timeout)

    def count_at_work(self) -> int:
        """Its workers, and the host if that is about to be one."""
        workers = self.workers()
        is_between = self.hosted.is_served and not any(w.batch.handler.work.host for w in workers)
        return len(workers) + is_between

    def wait_until_idle(self, timeout: float) -> bool:
        """Until only the workers that were replaced are left."""
        return self.wait_for(lambda: all(each.is_replaced for each in self._workers), timeout)

    def _run(self, worker: Worker) -> None:
        try:
            worker.run()
        except BaseException as error:
            self._on_death(error)
        self._remove(worker)
        self.announce_room()

    async def _run_async(self, worker: Worker) -> None:
        try:
            await worker.run_async()
        except Exception as error:
            self._on_death(error)
        self._remove(worker)
        self.announce_room()

    def _remove(self, worker: Worker) -> None:
        with self.changed:
            if worker.attempts_made:
                self.pace.note_attempts(worker.batch.queue, worker.attempts_made, worker.spent)
            self._workers.pop(worker, None)
            self.changed.notify_all()

    def announce_room(self) -> None:
        for listener in self.on_room:
            listener()
