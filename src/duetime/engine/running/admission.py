"""Judging ready firings at the moment of claiming: lateness, overlap, concurrency and limits."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from duetime.engine.log import log
from duetime.engine.running.limit_gate import LimitGate, is_rate_spent
from duetime.model.declared import Model
from duetime.model.lateness import MINUTE_ENDED, REPLACED, too_late
from duetime.model.recurrence import Mode
from duetime.model.schedule import Schedule
from duetime.model.target import removal_reason
from duetime.store.states import State
from duetime.store.tables.claims import Blockers, Claim, QueuedTarget, Unstarted
from duetime.store.transaction import Transaction

_MOST_LOGGED = 5


class Admission:
    """The verdicts of one claiming transaction, which holds the locks of its schedules."""

    def __init__(
        self,
        tx: Transaction,
        model: Model,
        ready: Mapping[str, list[Claim]],
        gate: LimitGate,
        *,
        has_ended: Callable[[Blockers], bool],
    ) -> None:
        """`has_ended` says if a blocker is running only because its end is not yet recorded."""
        self.skipped: dict[str, list[Claim]] = defaultdict(list)
        """By reason."""
        self.past_deadline: dict[str, list[Unstarted]] = {}
        """By queue: all that are, and not only those that were offered."""
        self.parked: list[Claim] = []
        self.blocked: list[QueuedTarget] = []
        """The targets with a firing that was parked behind one from before this claim."""
        self.deferred: set[str] = set()
        """Queues with a firing that can be judged fairly only when the one before it has run."""
        self._tx, self._model, self._has_ended = tx, model, has_ended
        self._schedules = schedules = model.schedules
        self._gate, self._has_suspect = gate, False
        exclusive = [q for q in ready if q in schedules and schedules[q].on_overlap != "allow"]
        targets = {(q, claim.hash, claim.target) for q in exclusive for claim in ready[q]}
        self._blockers = {(each.queue, each.target): each for each in tx.claims.blockers(targets)}

    def admit(self, queue: str, ready: list[Claim]) -> list[Claim]:
        """Those of one queue's firings that may start now."""
        if schedule := self._schedules.get(queue):
            ready = [claim for claim in ready if self._is_in_time(schedule, claim)]
            ready = self._without_removed_targets(schedule, ready)
            if schedule.on_overlap == "replace":
                ready = self._replacing(queue, ready)
            if schedule.on_overlap != "allow":
                ready = self._without_overlaps(schedule, ready)
            if schedule.max_concurrency is not None:
                room = schedule.max_concurrency - self._tx.claims.count_running(queue)
                ready = ready[: max(0, room)]
        ready = [claim for claim in ready if not claim.is_suspect or self._is_first_suspect()]
        return ready[: self._gate.take(queue, len(ready))]

    def write(self) -> None:
        claims = self._tx.claims
        if self.parked:
            claims.park([claim.seq for claim in self.parked])
        for reason, skipped in self.skipped.items():
            claims.skip([claim.seq for claim in skipped], reason)
            claims.unpark(claim.queued_target for claim in skipped)
        for queue, late in sorted(self.past_deadline.items()):
            claims.skip([each.seq for each in late], MINUTE_ENDED)
            self._tx.setbacks.add_overload(queue, len(late))

    def log_skipped(self) -> None:
        for reason, skipped in self.skipped.items():
            for claim in skipped[:_MOST_LOGGED]:
                about = {"schedule": claim.queue, "firing": claim.id}
                log.warning("%s: skipped %s: %s", claim.queue, claim.id, reason, extra=about)
            if len(skipped) > _MOST_LOGGED:
                log.warning("skipped %d more: %s", len(skipped) - _MOST_LOGGED, reason)

    def _is_in_time(self, schedule: Schedule, claim: Claim) -> bool:
        reason = too_late(schedule, claim.instant, claim.due_at, self._tx.now)
        if not reason or not claim.is_first_try:
            return True
        if reason != MINUTE_ENDED:
            self.skipped[reason].append(claim)
        elif claim.queue not in self.past_deadline:
            last = self._tx.now - (schedule.deadline or 0)
            self.past_deadline[claim.queue] = self._tx.claims.unstarted_through(claim.queue, last)
        return False

    def _without_removed_targets(self, schedule: Schedule, ready: list[Claim]) -> list[Claim]:
        """Removing a target passes over a firing that is claimed ahead, which may come back."""
        doubtful = {claim.target for claim in ready if claim.was_handed_back and claim.target}
        if not doubtful or not schedule.group:
            return ready
        gone = doubtful - self._present(schedule, doubtful)
        if skipped := [claim for claim in ready if claim.target in gone]:
            self.skipped[removal_reason(schedule.group)] += skipped
        return [claim for claim in ready if claim.target not in gone]

    def _present(self, schedule: Schedule, ids: set[str]) -> set[str]:
        tx = self._tx
        if not schedule.is_per_recurrence:
            return set(tx.targets.find(schedule.group or "", ids))
        recurrences = tx.recurrence_sets.get(schedule.name)
        rows = tx.recurrences.find(recurrences.id, ids) if recurrences else []
        return {row.key for row in rows if row.mode is not Mode.REMOVED}

    def _replacing(self, queue: str, ready: list[Claim]) -> list[Claim]:
        """End what each target's newest firing replaces. That one then waits, as under `queue`."""
        waiting = ready
        if self._model.limits_of(queue):  # More may have piled up than one claim is offered.
            waiting = ready + self._tx.claims.waiting_behind(queue, [each.hash for each in ready])
        successors = sorted((each for each in waiting if each.may_replace), key=lambda c: c.order)
        newest = {claim.target: claim for claim in successors}
        if blocked := [each for each in newest.values() if (queue, each.target) in self._blockers]:
            # Stale work is better than none, for as long as its replacement cannot start.
            spare_running = is_rate_spent(self._tx, self._model, queue)
            self._tx.claims.replace(blocked, spare_running=spare_running)
        left = []
        for claim in ready:
            is_older = claim.order < newest.get(claim.target, claim).order
            if is_older and claim.may_replace:
                self.skipped[REPLACED].append(claim)
            elif not (is_older and claim.state == State.RETRYABLE):
                left.append(claim)
        return left

    def _without_overlaps(self, schedule: Schedule, ready: list[Claim]) -> list[Claim]:
        starting: dict[str, Claim] = {}
        for claim in sorted(ready, key=lambda claim: claim.instant):
            blockers = self._blockers.get((claim.queue, claim.target))
            if blockers and not blockers.blocks(claim.instant):
                blockers = None
            if not blockers and claim.target not in starting:
                starting[claim.target] = claim
            elif schedule.on_overlap != "skip" or not claim.is_first_try:
                # A retry has begun already, and someone asked for a replay or a backfill.
                self.parked.append(claim)
                self.blocked += [claim.queued_target] if blockers else []
            elif blockers and claim.target not in starting and not self._has_ended(blockers):
                what = "is unfinished" if blockers.running_seq is None else "is still running"
                self.skipped[f"overlap: another firing {what}"].append(claim)
            else:  # What is in its way starts only now, or has ended unrecorded.
                self.deferred.add(claim.queue)
        return list(starting.values())

    def _is_first_suspect(self) -> bool:
        """Suspects start one at a time, so that one which kills runners takes no other along."""
        is_first, self._has_suspect = not self._has_suspect, True
        return is_first
