"""One attempt at a firing: the `fire` that work receives."""

from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from duetime.engine.heartbeat import Member
from duetime.engine.running.handlers import Job
from duetime.engine.running.user_transaction import ClaimToken, FencedTransaction
from duetime.model.expressions import evaluate_inputs
from duetime.model.fire import require_tenant
from duetime.model.identity import Origin, firing_id
from duetime.model.target import TENANTS, Target
from duetime.model.work import WorkFailed
from duetime.store.states import State
from duetime.store.tables.claims import Claim
from duetime.store.tables.results import AttemptResult
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload

StopReason = Literal["timed out", "cancelled", "interrupted", "lost"]


class Batch:
    """Firings of one queue, claimed together, from which one or more slots take in turn."""

    def __init__(self, member: Member, job: Job, claims: list[Claim], token: int, now: int) -> None:
        self.member, self.job, self.token = member, job, token
        self.queue = claims[0].queue
        self.size = len(claims)
        self.waiting = deque(claims)
        self.slots = len(claims)
        self.claimed_at = now
        self.began = member.clock.monotonic()
        self.fans_out = bool(job.planned and job.planned.group)


class Attempt:
    # Tens of thousands are made each second, so each starts as these defaults and three fields.
    output: str | None = None
    stopped: StopReason | None = None
    ending: AttemptResult | None = None
    """None for a plain completion."""
    duration = 0.0
    state: State | None = None
    """What the store made of it. None if the claim had been lost."""
    _on_cancel: Callable[[], object] | None = None
    _transaction: FencedTransaction | None = None

    def __init__(self, claim: Claim, batch: Batch, began: float) -> None:
        self.claim, self.batch, self.began = claim, batch, began

    def run(self) -> object:
        job, claim = self.batch.job, self.claim
        if job.planned:
            return job.work.run(self, evaluate_inputs(job.inputs, self) if job.inputs else {})
        if job.work.run_as_sudo != bool(claim.elevated):
            raise WorkFailed(
                f"run_as_sudo is on the {'timer' if claim.elevated else 'use case'} alone."
                " Say it on both the timer and its use case, or on neither.",
                retryable=False,
            )
        return job.work.run(self, decode_payload(claim.payload) if claim.payload else {})

    def stop(self, reason: StopReason) -> bool:
        """Ask the work to stop. False if it has been asked already."""
        if self.stopped:
            return False
        self.stopped = reason
        if stop := self._on_cancel:
            stop()
        return True

    @property
    def lateness(self) -> float:
        """Seconds from when the firing was due until this attempt began."""
        return (self.batch.claimed_at - self.claim.due_at) / 1e6 + self.began - self.batch.began

    @property
    def id(self) -> str:
        claim = self.claim
        return firing_id(claim.seq, claim.queue, claim.occurrence_key, claim.target)

    @property
    def at(self) -> datetime:
        return to_datetime(self.claim.instant)

    @property
    def local(self) -> datetime:
        planned = self.batch.job.planned
        return self.at.astimezone(planned.zone_for(self.claim.zone).tzinfo) if planned else self.at

    @property
    def previous_at(self) -> datetime | None:
        if not (planned := self.batch.job.planned):
            return None
        previous = planned.rule.before(self.claim.instant, planned.zone_for(self.claim.zone))
        return None if previous is None else to_datetime(previous)

    @property
    def schedule(self) -> str | None:
        return self.claim.queue if self.batch.job.planned else None

    @property
    def target(self) -> str | None:
        return self.claim.target or None

    @property
    def tenant(self) -> Target | None:
        planned, claim = self.batch.job.planned, self.claim
        if not planned or planned.group != TENANTS:
            return None
        data = decode_payload(claim.payload) if claim.payload else None
        return Target(claim.target, claim.zone or "UTC", data=data)

    @property
    def attempt(self) -> int:
        return self.claim.attempts + 1

    @property
    def manual(self) -> bool:
        return self.claim.origin in (Origin.BACKFILLED, Origin.BY_HAND)

    @property
    def elevated(self) -> bool:
        return self.batch.job.work.run_as_sudo

    @property
    def cancelled(self) -> bool:
        return self.stopped is not None

    def require_tenant(self, id: object) -> None:
        require_tenant(self, id)

    def transaction(self) -> FencedTransaction:
        if self._transaction is None:
            store = self.batch.member.store
            self._transaction = FencedTransaction(store, self._ticket(), lambda: self.stopped)
        return self._transaction

    def on_cancel(self, stop: Callable[[], object] | None) -> None:
        self._on_cancel = stop
        if stop and self.stopped:
            stop()

    def claim_token(self) -> str:
        return self._ticket().as_text()

    def _ticket(self) -> ClaimToken:
        member, claim = self.batch.member, self.claim
        address, lease = member.store.location.address, member.settings.lease
        return ClaimToken(address, claim.seq, self.schedule, self.batch.token, lease)

    def __repr__(self) -> str:
        return f"<Fire {self.id}, attempt {self.attempt}>"
