"""Judging ready firings at the moment of claiming: lateness, overlap and concurrency."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from duetime.engine.log import log
from duetime.model.identity import firing_id
from duetime.model.overlap import Verdict, overlap_verdict, too_late
from duetime.model.policies import SUSPECT_AFTER_CRASHES
from duetime.model.schedule import Schedule
from duetime.store.tables.claims import Blockers, Claim
from duetime.store.transaction import Transaction

_MOST_LOGGED = 5


class Admission:
    """The verdicts of one claiming transaction, which holds the locks of its schedules."""

    def __init__(
        self,
        tx: Transaction,
        schedules: Mapping[str, Schedule],
        ready: list[Claim],
        *,
        has_just_ended: Callable[[int], bool],
    ) -> None:
        """`has_just_ended` says if a row is running only because its end is not yet written."""
        self.skipped: dict[str, list[Claim]] = defaultdict(list)
        self.parked: list[Claim] = []
        self.deferred: set[str] = set()
        """Queues with a firing that can be judged fairly only when the one before it has run."""
        self._tx, self._schedules, self._has_just_ended = tx, schedules, has_just_ended
        self._has_suspect = False
        exclusive = {name for name, schedule in schedules.items() if schedule.on_overlap != "allow"}
        contested = {(c.queue, c.hash, c.target) for c in ready if c.queue in exclusive}
        blockers = tx.claims.blockers(list(contested)) if contested else []
        self._rivals = {(each.queue, each.target): each for each in blockers}

    def admit(self, queue: str, ready: list[Claim]) -> list[Claim]:
        """Those of one queue's firings that may start now."""
        if schedule := self._schedules.get(queue):
            if schedule.start_within is not None or schedule.deadline is not None:
                ready = [claim for claim in ready if self._is_in_time(schedule, claim)]
            if schedule.on_overlap != "allow":
                ready = self._without_overlaps(schedule, ready)
            if schedule.max_concurrency is not None:
                room = schedule.max_concurrency - self._tx.claims.count_running(queue)
                ready = ready[: max(0, room)]
        return [c for c in ready if c.crashes < SUSPECT_AFTER_CRASHES or self._is_first_suspect()]

    def write(self) -> None:
        claims = self._tx.claims
        if self.parked:
            claims.park([claim.seq for claim in self.parked])
        for reason, skipped in self.skipped.items():
            seqs = [claim.seq for claim in skipped]
            claims.skip(seqs, reason)
            claims.release({claim.queue for claim in skipped}, seqs)

    def log_skipped(self) -> None:
        for reason, skipped in self.skipped.items():
            for claim in skipped[:_MOST_LOGGED]:
                id = firing_id(claim.seq, claim.queue, claim.occurrence_key, claim.target)
                about = {"schedule": claim.queue, "firing": id}
                log.warning("%s: skipped %s: %s", claim.queue, id, reason, extra=about)
            if len(skipped) > _MOST_LOGGED:
                log.warning("skipped %d more: %s", len(skipped) - _MOST_LOGGED, reason)

    def _is_in_time(self, schedule: Schedule, claim: Claim) -> bool:
        reason = claim.is_first_try and too_late(
            schedule, claim.instant, claim.due_at, self._tx.now
        )
        if reason:
            self.skipped[reason].append(claim)
        return not reason

    def _without_overlaps(self, schedule: Schedule, ready: list[Claim]) -> list[Claim]:
        if not self._rivals and len({claim.target for claim in ready}) == len(ready):
            return ready
        starting: dict[str, Claim] = {}
        for claim in sorted(ready, key=lambda claim: claim.instant):
            blockers = self._rivals.get((claim.queue, claim.target))
            is_blocked = claim.target in starting or bool(
                blockers and blockers.block(claim.instant)
            )
            match overlap_verdict(
                schedule.on_overlap, blocked=is_blocked, first_try=claim.is_first_try
            ):
                case Verdict.START:
                    starting[claim.target] = claim
                case Verdict.WAIT:
                    self.parked.append(claim)
                case Verdict.SKIP if (
                    blockers and claim.target not in starting and self._is_real(blockers)
                ):
                    what = "is still running" if blockers.running else "is unfinished"
                    self.skipped[f"overlap: another firing {what}"].append(claim)
                case Verdict.SKIP:
                    self.deferred.add(claim.queue)
        return list(starting.values())

    def _is_real(self, blockers: Blockers) -> bool:
        return blockers.running is None or not self._has_just_ended(blockers.running)

    def _is_first_suspect(self) -> bool:
        is_first, self._has_suspect = not self._has_suspect, True
        return is_first
