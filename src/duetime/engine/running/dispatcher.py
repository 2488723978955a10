"""Claiming ready firings, in turn across queues, and handing them to the crew."""

import time
from collections import defaultdict, deque
from math import ceil
from typing import NamedTuple

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.heartbeat import Member, random_id
from duetime.engine.running.admission import Admission
from duetime.engine.running.attempt import Batch
from duetime.engine.running.handlers import Jobs
from duetime.engine.running.pool import LARGEST_BATCH, Crew
from duetime.engine.running.recorder import Recorder
from duetime.engine.service import AFTER_YOU, AGAIN, Service
from duetime.store.states import State
from duetime.store.tables.claims import Claim
from duetime.store.tables.results import AttemptResult
from duetime.store.transaction import Transaction

_POLL = 80 * MILLISECOND


class Grant(NamedTuple):
    """A queue's turn."""

    slots: int
    firings: int


class Dispatcher(Service):
    poll = _POLL

    def __init__(self, member: Member, crew: Crew, recorder: Recorder) -> None:
        super().__init__()
        self._member, self._crew, self._recorder = member, crew, recorder
        # With one writer, a commit saved is time saved. PostgreSQL does better with two at once.
        self._records = not member.store.location.is_postgres
        self._jobs = Jobs(member.model)
        self._turns: dict[str, None] = {}
        """The queues with ready firings, in the order of their turns."""
        self._backlogs: set[str] = set()
        """The queues whose last turn filled the largest batch."""
        self._resting: dict[str, int] = {}
        self._survey_at = self._surveyed_at = 0
        self._next_ready: int | None = None
        self._next_queues: list[str] = []
        self._expected: deque[str] = deque()
        self._doubts: dict[int, int] = {}

    @property
    def will_record(self) -> bool:
        """Whether it is about to claim, and will then record what has ended."""
        return self._records and bool(self._turns)

    def look_again(self) -> None:
        """There are new firings."""
        self._survey_at = 0
        self.wake()

    def expect(self, queues: list[str]) -> None:
        """There are new firings in these queues, and they are probably due."""
        self._expected += queues
        self.wake()

    def step(self) -> int | None:
        now = self._member.monotonic()
        if self._jobs.model is not self._member.model:
            self._jobs, self._turns = Jobs(self._member.model), {}
        if self._doubts:
            self._hand_back_doubtful_claims(now)
        if known := self._known_to_be_due(now):
            # Claim first, and look afterwards.
            self._turns |= known
            self._survey_at = 0
            if (grants := self._share_out(now)) and self._claim(grants):
                return AGAIN if self._turns else AFTER_YOU
        if not self._turns or now >= self._survey_at:
            self._survey(now)
        while self._turns and (grants := self._share_out(now)):
            if self._claim(grants):
                return AGAIN
        if self._crew.finished:
            self._recorder.wake()
        if self._turns:
            self._member.busy_at = self._surveyed_at
        resting = (until for until in self._resting.values() if until > now)
        coming = [at for at in (self._next_ready, *resting) if at is not None]
        return max(1, min(coming) - self._member.monotonic()) if coming else None

    def _known_to_be_due(self, now: int) -> dict[str, None]:
        queues = []
        while self._expected:
            queues.append(self._expected.popleft())
        if self._next_ready is not None and now >= self._next_ready:
            queues, self._next_ready = queues + self._next_queues, None
        return dict.fromkeys(filter(self._jobs.work_of, queues))

    def _survey(self, now: int) -> None:
        self._survey_at, began = now + self.poll, time.thread_time()
        with self._member.store.read() as tx:
            waits = [each for each in tx.claims.waits() if self._jobs.work_of(each[0])]
            if due := {queue: None for queue, wait in waits if wait <= 0}:
                self._turns |= due
                self._surveyed_at = tx.now
        soonest = min((wait for _, wait in waits if wait > 0), default=None)
        # From after the query, so that the store's clock has surely reached it by then.
        self._next_ready = None if soonest is None else self._member.monotonic() + soonest
        self._next_queues = [queue for queue, wait in waits if wait == soonest]
        # With thousands of queues waiting, looking is itself work.
        self.poll = min(max(_POLL, round((time.thread_time() - began) * 20 * SECOND)), SECOND)

    def _share_out(self, now: int) -> dict[str, Grant]:
        crew, taken = self._crew, self._crew.slots()
        free = crew.size - len(taken)
        free_for_fan_outs = crew.fan_out_share - sum(slot.batch.fans_out for slot in taken)
        busy_executors = {slot.batch.job.work.executor for slot in taken}
        self._resting = {
            queue: until
            for queue, until in self._resting.items()
            if now < until and crew.unrecorded[queue]
        }
        share = max(1, free // max(1, len(self._turns)))
        grants = {}
        for queue in self._turns:
            if free <= 0:
                break
            schedule, work = self._jobs.model.schedules.get(queue), self._jobs.work_of(queue)
            assert work is not None
            fans_out = bool(schedule and schedule.group)
            slots = min(share, free_for_fan_outs) if fans_out else share
            if work.executor:
                slots = min(slots, work.executor not in busy_executors)
            is_saturated = crew.unrecorded[queue] >= 2 * LARGEST_BATCH + crew.size
            if slots <= 0 or is_saturated or queue in self._resting:
                continue
            may_claim_ahead = not schedule or schedule.on_crash == "rerun"
            each = crew.each_slot_takes(queue) if may_claim_ahead else 1
            grants[queue] = Grant(slots, max(slots, min(slots * each, LARGEST_BATCH)))
            free -= slots
            free_for_fan_outs -= slots * fans_out
            busy_executors.add(work.executor)
        return grants

    def _claim(self, grants: dict[str, Grant]) -> bool:
        """Returns whether anything changed. A queue keeps its turn only if it may have more."""
        member, token = self._member, random_id()
        # A queue that has just come due should not wait for a backlog's batch to be written.
        fresh = {queue: grant for queue, grant in grants.items() if queue not in self._backlogs}
        self._backlogs -= grants.keys()  # They give way once, and so are never starved.
        grants = fresh or grants
        for queue in grants:
            del self._turns[queue]
        with (self._recorder if self._records else member).transaction() as tx:
            if not member.holds_lease(tx.now):
                self._turns.clear()
                return False
            schedules = self._jobs.model.schedules
            declared = {queue: schedules[queue] for queue in grants if queue in schedules}
            switched_off = tx.schedules.lock(declared) if declared else set()
            ready = self._lock_ready(tx, {k: v for k, v in grants.items() if k not in switched_off})
            if ready or self._crew.has_suspect:
                member.busy_at = tx.now
            admission = Admission(tx, declared, ready, has_just_ended=self._recorder.holder())
            batches = self._admit(tx, admission, ready, grants, token)
            admission.write()
            if batches:
                tx.claims.start(
                    [c.seq for batch in batches for c in batch.waiting], member.id, token
                )
                self._doubts[token] = member.monotonic() + member.settings.lease
        self._doubts.pop(token, None)
        for batch in batches:
            self._crew.start(batch)
        admission.log_skipped()
        self._resting |= dict.fromkeys(admission.deferred, member.monotonic() + _POLL)
        return bool(batches or admission.skipped or admission.parked)

    def _lock_ready(self, tx: Transaction, grants: dict[str, Grant]) -> list[Claim]:
        by_size: dict[int, list[str]] = defaultdict(list)
        for queue, grant in grants.items():
            by_size[grant.firings].append(queue)
        ready: list[Claim] = []
        for size, queues in by_size.items():
            ready += tx.claims.ready(queues, size, with_suspects=not self._crew.has_suspect)
        return ready

    def _admit(
        self,
        tx: Transaction,
        admission: Admission,
        ready: list[Claim],
        grants: dict[str, Grant],
        token: int,
    ) -> list[Batch]:
        by_queue: dict[str, list[Claim]] = defaultdict(list)
        for claim in ready:
            by_queue[claim.queue].append(claim)
        batches = []
        for queue, claims in by_queue.items():
            slots, firings = grants[queue]
            revision = claims[0].revision
            job = self._jobs.get(tx, queue, revision)
            alike = [claim for claim in claims if claim.revision == revision]
            admitted = admission.admit(queue, alike if job.on_crash == "rerun" else alike[:slots])
            if admitted:
                batches.append(batch := Batch(self._member, job, admitted, token, tx.now))
                if len(admitted) > slots:
                    batch.slots = min(
                        slots, ceil(len(admitted) / self._crew.each_slot_takes(queue))
                    )
                if len(claims) == firings:
                    self._turns[queue] = None
                    if firings == LARGEST_BATCH:
                        self._backlogs.add(queue)
        return batches

    def _hand_back_doubtful_claims(self, now: int) -> None:
        """A commit whose answer never came may have claimed firings that nobody is running."""
        with self._member.transaction() as tx:
            held = tx.claims.held_by(self._member.id)
            strays = [
                AttemptResult(h.seq, h.token, State.RETRYABLE, refund=1)
                for h in held
                if h.token in self._doubts
            ]
            tx.results.settle(strays, self._member.name)
        self._doubts = {token: until for token, until in self._doubts.items() if now < until}
