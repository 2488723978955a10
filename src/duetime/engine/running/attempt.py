"""One attempt at a firing: the `fire` that work receives."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import msgspec

from duetime.engine.log import log
from duetime.engine.running.batch import Batch
from duetime.engine.running.own_completion import OwnCompletion
from duetime.engine.running.pace import TimeSpent
from duetime.engine.running.user_transaction import ClaimToken, TransactionBlock
from duetime.errors import StoreUnavailable
from duetime.model.expressions import evaluate_inputs
from duetime.model.fire import require_tenant
from duetime.model.identity import Origin
from duetime.model.kept import Kept
from duetime.model.target import TENANTS, Target
from duetime.model.verdicts import Verdict
from duetime.model.work import WorkFailed
from duetime.store.states import State
from duetime.store.tables.claims import Claim
from duetime.store.tables.results import AttemptResult
from duetime.times import to_datetime
from duetime.work.payloads import decode_payload

StopReason = Literal["timed out", "cancelled", "interrupted", "lost"]


class Attempt:
    def __init__(self, claim: Claim, batch: Batch, spent: TimeSpent | None = None) -> None:
        self.claim, self.batch, self._spent = claim, batch, spent
        self.began = batch.context.clock.monotonic()
        self.duration = 0.0
        self.output: str | None = None
        handler = batch.handler
        keeps = handler.keep_result or handler.keep_logs
        self.kept = Kept(handler.keep_result, handler.keep_logs) if keeps else None
        self.child_has_committed = self.has_written_completion = False
        self.is_confirmed = False
        """Whether the database has shown that the completion which the work wrote is committed."""
        self.verdict: Verdict | None = None
        """What the work raised, if that was `Fail`, `Skip` or `Snooze`."""
        self.stopped: StopReason | None = None
        self.stopped_at: int | None = None
        """By the monotonic clock, when it was asked to stop."""
        self.cancelled_by: str | None = None
        self.is_abandoned = False
        """Whether it has been ended without waiting for the work to return."""
        self.result: AttemptResult | None = None
        """Set when it ends, unless the work simply completed."""
        self.recorded_as: State | None = None
        """The firing's, once this attempt is recorded. None if the claim had been lost."""
        self.cancel_task: Callable[[], object] | None = None
        self._on_cancel: Callable[[], object] | None = None
        self._transaction: TransactionBlock | None = None

    def inputs(self) -> Mapping[str, object]:
        handler, claim = self.batch.handler, self.claim
        if handler.planned:
            inputs = evaluate_inputs(handler.inputs, self) if handler.inputs else {}
            recurrence = self._recurrence()
            return inputs | (recurrence["input"] or {}) if recurrence else inputs
        if handler.work.run_as_sudo != bool(claim.elevated):
            raise WorkFailed(
                f"run_as_sudo is on the {'timer' if claim.elevated else 'use case'} alone."
                " Say it on both the timer and its use case, or on neither.",
                retryable=False,
            )
        return decode_payload(claim.payload) if claim.payload else {}

    def stop(self, reason: StopReason) -> bool:
        """Ask the work to stop. False if it has been asked already."""
        if self.stopped:
            return False
        self.stopped, self.stopped_at = reason, self.batch.context.monotonic()
        for stop in filter(None, (self._on_cancel, self.cancel_task)):
            try:
                stop()
            except Exception:
                log.exception("could not stop %s", self.id, extra={"firing": self.id})
        return True

    @property
    def lateness(self) -> float:
        """Seconds from when the firing was due until this attempt began."""
        return (self.batch.claimed_at - self.claim.due_at) / 1e6 + self.began - self.batch.began

    @property
    def id(self) -> str:
        return self.claim.id

    @property
    def at(self) -> datetime:
        return to_datetime(self.claim.instant)

    @property
    def local(self) -> datetime:
        planned = self.batch.handler.planned
        return self.at.astimezone(planned.zone_for(self.claim.zone).tzinfo) if planned else self.at

    @property
    def previous_at(self) -> datetime | None:
        if not (planned := self.batch.handler.planned):
            return None
        if recurrence := self._recurrence():
            previous = recurrence["previous_at"]
        else:
            previous = planned.rule.before(self.claim.instant, planned.zone_for(self.claim.zone))
        return None if previous is None else to_datetime(previous)

    @property
    def schedule(self) -> str | None:
        return self.claim.queue if self.batch.handler.planned else None

    @property
    def target(self) -> str | None:
        return self.claim.target or None

    @property
    def owner(self) -> str | None:
        return recurrence["owner"] if (recurrence := self._recurrence()) else None

    @property
    def tenant(self) -> Target | None:
        planned, claim = self.batch.handler.planned, self.claim
        if not planned or planned.group != TENANTS:
            return None
        data = decode_payload(claim.payload) if claim.payload else None
        return Target(claim.target, claim.zone or "UTC", data=data)

    @property
    def upstream(self) -> Mapping[str, int]:
        return Counter(msgspec.json.decode(self.claim.upstream or "{}"))

    @property
    def attempt(self) -> int:
        return self.claim.attempts + 1

    @property
    def manual(self) -> bool:
        return self.claim.origin in (Origin.BACKFILLED, Origin.BY_HAND)

    @property
    def elevated(self) -> bool:
        return self.batch.handler.work.run_as_sudo

    @property
    def cancelled(self) -> bool:
        return self.stopped is not None

    @cached_property
    def state(self) -> dict[str, Any]:
        return dict(self.batch.context.environment.state)

    @property
    def aio(self) -> OwnCompletion:
        return OwnCompletion(self, self.batch.context.store, self._claim_token())

    def complete(self, connection: object) -> None:
        self.aio.write(connection)

    def require_tenant(self, id: object) -> None:
        require_tenant(self, id)

    def transaction(self) -> TransactionBlock:
        if self._transaction is None:
            store = self.batch.context.store
            self._transaction = TransactionBlock(
                store, self._claim_token(), lambda: self.stopped, self._spent
            )
        return self._transaction

    @property
    def has_completed_itself(self) -> bool:
        in_block = bool(self._transaction and self._transaction.has_committed)
        return in_block or self.child_has_committed or self.is_confirmed

    @property
    def is_unwinding(self) -> bool:
        """Whether it has been stopped in a way that the work cannot overlook."""
        return bool(self.stopped and (self._on_cancel or self.batch.handler.work.is_async))

    @property
    def store_trouble(self) -> StoreUnavailable | None:
        return self._transaction.trouble if self._transaction else None

    def take_back_transaction(self) -> None:
        if self._transaction:
            self._transaction.take_back()

    def on_cancel(self, stop: Callable[[], object] | None) -> None:
        self._on_cancel = stop
        if stop and self.stopped:
            stop()

    def claim_token(self) -> str:
        return self._claim_token().as_text()

    def _recurrence(self) -> dict[str, Any] | None:
        """As `Version.payload` has it."""
        planned, payload = self.batch.handler.planned, self.claim.payload
        return (
            decode_payload(payload) if payload and planned and planned.is_per_recurrence else None
        )

    def _claim_token(self) -> ClaimToken:
        store, lease = self.batch.context.store, self.batch.context.settings.lease
        alias = store.framework.alias if store.framework else None
        return ClaimToken(store.location.address, self.claim.seq, self.batch.token, lease, alias)

    def __repr__(self) -> str:
        return f"<Fire {self.id}, attempt {self.attempt}>"
