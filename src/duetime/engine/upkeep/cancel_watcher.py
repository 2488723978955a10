"""Stopping work that an operator has cancelled, or that another runner has taken over."""

from duetime.durations import MILLISECOND
from duetime.engine.heartbeat import Member
from duetime.engine.running.pool import Crew
from duetime.engine.service import Service


class Recaller(Service):
    poll = 500 * MILLISECOND

    def __init__(self, member: Member, crew: Crew) -> None:
        super().__init__()
        self._member, self._crew = member, crew

    def step(self) -> None:
        running = {
            attempt.claim.seq: (slot, attempt)
            for slot in self._crew.slots()
            if (attempt := slot.attempt) and not attempt.stopped
        }
        if not running:
            return
        with self._member.store.read() as tx:
            standing = tx.claims.standing(list(running))
            unheld = [seq for seq, token, _ in standing if token != running[seq][1].batch.token]
            committed = tx.claims.completed_by(self._member.id, unheld) if unheld else set()
        for seq, _, cancelled_by in standing:
            slot, attempt = running[seq]
            if seq not in committed and (cancelled_by or seq in unheld):
                slot.stop(attempt, "lost" if seq in unheld else "cancelled")
