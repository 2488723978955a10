"""Claiming ready firings, in turn across queues, and handing them to the worker pool."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import ceil

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.planning.following import fill_upstream
from duetime.engine.running.admission import Admission
from duetime.engine.running.allocation import Demand, Grant, Load, allocate
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.batch import Batch
from duetime.engine.running.duplicate_timers import skip_duplicates
from duetime.engine.running.handlers import Handlers, work_for
from duetime.engine.running.held_queues import HeldQueues
from duetime.engine.running.limit_gate import LimitGate, start_within
from duetime.engine.running.pool import WorkerPool
from duetime.engine.running.ready_queues import NO_FLOOR, POLL, ReadyQueues
from duetime.engine.service import AGAIN, Service
from duetime.store.tables.claims import Claim
from duetime.store.transaction import Transaction

_WHILE_LOCKED = 10 * MILLISECOND


class Dispatcher(Service):
    poll = POLL

    def __init__(
        self,
        context: RunnerContext,
        pool: WorkerPool,
        on_past_deadline: Callable[[str, int, int], None],
    ) -> None:
        """`on_past_deadline` is told a schedule, an instant, and how many of it were skipped."""
        super().__init__()
        self._context, self._pool, self._on_past_deadline = context, pool, on_past_deadline
        self._handlers = Handlers(context.model)
        self._queues = ReadyQueues(context)
        self._deferred: dict[str, int] = {}
        """Queues that are left alone until then, unless this runner first records all of theirs."""
        self._held = HeldQueues()

    def note_recorded(self, attempts: Sequence[Attempt]) -> None:
        if self._handlers.model.limits and any(a.batch.handler.takes_a_place for a in attempts):
            self._held.has_place_freed = True
        self.wake()

    def look_again(self, ready_at: int = NO_FLOOR) -> None:
        """There are new firings, of which none is ready before `ready_at`."""
        self._queues.add(ready_at)
        self.wake()

    def step(self) -> int | None:
        context, queues = self._context, self._queues
        if self._handlers.model is not context.model:
            self._handlers = Handlers(context.model)
            self._held = HeldQueues()
            queues.due.clear()
        queues.refresh()
        self.poll = queues.poll
        now = context.monotonic()
        self._deferred = {queue: until for queue, until in self._deferred.items() if until > now}
        self._held.apply(queues.due, now)
        vacant = {b.queue: b for b in self._pool.batches() if b.vacancies and b.waiting}
        queues.due |= dict.fromkeys(vacant)
        while queues.due and (grants := allocate(self._demands(), len(queues.due), self._load())):
            for queue in grants:
                del queues.due[queue]
            joined = [queue for queue in vacant if queue in grants]
            for queue in joined:
                self._fill(vacant[queue], grants.pop(queue))
            if (grants and self._claim(grants)) or joined:
                return AGAIN
        if queues.due or self._held:
            context.busy_at = queues.found_due_at
        ends = (queues.next_due_at, *self._deferred.values(), *self._held.ends())
        times = [at for at in ends if at is not None]
        return max(1, min(times) - context.monotonic()) if times else None

    def _demands(self) -> Iterator[Demand]:
        model, pace, unrecorded = self._handlers.model, self._pool.pace, Counter[str]()
        for batch in self._pool.batches():
            unrecorded[batch.queue] += len(batch.unrecorded)
        # The watchdog takes a batch out of these if it falls behind.
        on_time = [worker.batch for worker in self._pool.workers() if worker.batch.is_claimed_ahead]
        in_progress = {batch.queue for batch in on_time}
        finishing = Counter(batch.queue for batch in on_time if not batch.waiting)
        for queue in self._queues.due:
            schedule, work = model.schedules.get(queue), work_for(model, queue)
            if not work or (queue in self._deferred and unrecorded[queue]):
                continue
            # Under any other policy, a crash would cost the firings that had not even started.
            may_claim_ahead = not schedule or schedule.on_crash == "rerun"
            each = self._firings_per_worker(queue) if may_claim_ahead else 1
            is_serial = each > 1 and pace.is_serial(queue)
            if not (is_serial and queue in in_progress):
                fans_out = bool(schedule and schedule.group)
                yield Demand(
                    queue,
                    fans_out,
                    work.host is not None,
                    each,
                    unrecorded[queue],
                    finishing[queue],
                    is_serial,
                )

    def _firings_per_worker(self, queue: str) -> int:
        return self._pool.pace.firings_per_worker(queue, start_within(self._handlers.model, queue))

    def _fill(self, batch: Batch, grant: Grant) -> None:
        batch.vacancies -= (count := min(batch.vacancies, grant.workers))
        self._pool.add_workers(batch, count)
        self._queues.due[batch.queue] = None

    def _load(self) -> Load:
        pool = self._pool
        handlers = [worker.batch.handler for worker in pool.workers() if not worker.is_replaced]
        ours = [handler for handler in handlers if not handler.work.host]
        room = pool.hosted.room() if self._handlers.has_hosted else 0
        return Load(pool.size, len(ours), sum(handler.fans_out for handler in ours), room)

    def _claim(self, grants: dict[str, Grant]) -> bool:
        """Claim in one transaction, and start the batches. Returns whether anything changed."""
        context, pool, token = self._context, self._pool, self._context.random_id()
        unfinished = cache(pool.unfinished)
        with pool.claiming(token) as batches, context.transaction() as tx:
            if not context.holds_lease(tx.now):
                self._queues.due.clear()
                return False
            ready = self._lock_ready(tx, grants)
            had_duplicates = skip_duplicates(tx, self._handlers.model, ready)
            gate = LimitGate(tx, self._handlers.model, ready)
            admission = Admission(
                tx,
                self._handlers.model,
                ready,
                gate,
                has_ended=lambda b: (
                    b.running_on == context.id and b.running_seq not in unfinished()
                ),
            )
            batches += [
                batch
                for queue, claims in ready.items()
                if (batch := self._admit(tx, admission, claims, grants[queue], token))
            ]
            admission.write()
            if claimed := [claim.seq for batch in batches for claim in batch.waiting]:
                tx.claims.start(claimed, context.id, token)
            holds = gate.write()
        self._held.add(holds, context.monotonic())
        for queue in holds:
            self._queues.due.pop(queue, None)
        self._deferred |= dict.fromkeys(admission.deferred, context.monotonic() + POLL)
        admission.log_skipped()
        for queue, late in admission.past_deadline.items():
            for instant, count in Counter(each.instant for each in late).items():
                self._on_past_deadline(queue, instant, count)
            self._queues.due[queue] = None
        if admission.blocked:
            # A blocker that ended meanwhile could not yet see that these were parked behind it.
            with context.transaction() as tx:
                tx.claims.unpark(admission.blocked)
        skipped = admission.skipped or admission.past_deadline or had_duplicates
        return bool(claimed or skipped or admission.parked)

    def _lock_ready(self, tx: Transaction, grants: dict[str, Grant]) -> dict[str, list[Claim]]:
        """Lock the schedules, and then the firings. Whatever another has locked is passed over."""
        schedules = [queue for queue in grants if queue in self._handlers.model.schedules]
        is_on = tx.schedules.lock(schedules, skip_locked=True) if schedules else {}
        by_size: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for queue, grant in grants.items():
            if queue not in schedules or is_on.get(queue):
                by_size[grant.firings].append((queue, self._queues.floor_for_claims(queue)))
            elif queue not in is_on:
                self._deferred[queue] = self._context.monotonic() + _WHILE_LOCKED
        has_suspect = any(batch.suspects & batch.unrecorded for batch in self._pool.batches())
        ready: dict[str, list[Claim]] = defaultdict(list)
        for size, floors in by_size.items():
            for claim in tx.claims.lock_ready(floors, size, with_suspects=not has_suspect):
                ready[claim.queue].append(claim)
        if ready or has_suspect:
            self._context.busy_at = tx.now
        return ready

    def _admit(
        self, tx: Transaction, admission: Admission, claims: list[Claim], grant: Grant, token: int
    ) -> Batch | None:
        queue, revision = claims[0].queue, claims[0].revision
        handler = self._handlers.get(tx, queue, revision)
        alike = [claim for claim in claims if claim.revision == revision]
        may_claim_ahead = handler.on_crash == "rerun" or handler.work.host
        admitted = admission.admit(queue, alike if may_claim_ahead else alike[: grant.workers])
        if not admitted:
            return None
        fill_upstream(tx, handler.planned, admitted)
        if len(claims) == grant.firings:
            self._queues.due[queue] = None
        workers = wanted = grant.workers
        if 0 < workers < len(admitted):
            wanted = ceil(len(admitted) / self._firings_per_worker(queue))
        workers = min(workers, wanted)
        batch = Batch(
            self._context, handler, admitted, token=token, claimed_at=tx.now, workers=workers
        )
        batch.vacancies = wanted - workers
        return batch
