"""Watching running work. It never touches the database, so an outage delays no timeout."""

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.heartbeat import Member
from duetime.engine.running.attempt_log import narrate_timeout
from duetime.engine.running.pool import Crew
from duetime.engine.service import Service

HAND_BACK_AFTER = 100 * MILLISECOND
"""After this, firings that were claimed ahead, and have not started, are given up."""


class Watchdog(Service):
    poll = 5 * SECOND

    def __init__(self, member: Member, crew: Crew) -> None:
        super().__init__()
        self.next_timeout: int | None = None
        """How long after the last step the first running attempt times out."""
        self._member, self._crew = member, crew

    def step(self) -> int | None:
        now = self._member.monotonic()
        timeouts, hand_backs = [], []
        for slot in self._crew.slots():
            batch, attempt = slot.batch, slot.attempt
            # Firing by hand runs in place, so it keeps what it has claimed.
            if batch.waiting and batch.size > batch.slots and not self._member.ad_hoc:
                if (left := round(batch.began * SECOND) + HAND_BACK_AFTER - now) > 0:
                    hand_backs.append(left)
                else:
                    self._crew.hand_back(batch)
            if batch.job.timeout is not None and not (attempt and attempt.stopped):
                began = round(attempt.began * SECOND) if attempt else now
                if (left := began + batch.job.timeout - now) > 0 or not attempt:
                    timeouts.append(max(1, left))
                elif slot.stop(attempt, "timed out"):
                    narrate_timeout(attempt)
        self.next_timeout = min(timeouts, default=None)
        return min(timeouts + hand_backs, default=None)
