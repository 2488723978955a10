"""Watching running work. It never touches the database, so an outage delays no timeout."""

from duetime.durations import SECOND
from duetime.engine.crew import Crew
from duetime.engine.member import Member
from duetime.engine.service import Service

HAND_BACK_AFTER = 0.1
"""Seconds after which firings that were claimed ahead, and have not started, are given up."""


class Watchdog(Service):
    poll = SECOND

    def __init__(self, member: Member, crew: Crew) -> None:
        super().__init__()
        self._member, self._crew = member, crew

    def step(self) -> int | None:
        now = self._member.clock.monotonic()
        deadlines = []
        for slot in self._crew.slots():
            batch, attempt = slot.batch, slot.attempt
            if batch.waiting and batch.size > batch.slots and not self._member.visitor:
                if now < batch.began + HAND_BACK_AFTER - 1e-7:
                    deadlines.append(batch.began + HAND_BACK_AFTER)
                else:
                    self._crew.hand_back(batch)
            if batch.job.timeout is not None and not (attempt and attempt.stopped):
                deadline = (attempt.began if attempt else now) + batch.job.timeout / SECOND
                if attempt and now >= deadline - 1e-7:
                    slot.stop(attempt, "timed out")
                else:
                    deadlines.append(deadline)
        return max(1, round((min(deadlines) - now) * SECOND)) if deadlines else None
