"""Taking over from runners that have fallen silent."""

from collections.abc import Callable

from duetime.durations import MINUTE, SECOND, roughly
from duetime.engine.heartbeat import Member
from duetime.engine.log import log
from duetime.engine.planning import reconciler
from duetime.engine.running import results as outcomes
from duetime.engine.service import Service
from duetime.model.identity import firing_id
from duetime.model.policies import OnCrash
from duetime.store.states import State
from duetime.store.tables.claims import HeldClaim
from duetime.store.tables.results import AttemptResult
from duetime.store.tables.runners import RunnerRow
from duetime.store.transaction import Transaction

_MOST_LOGGED = 20


class Rescuer(Service):
    def __init__(self, member: Member, on_rescued: Callable[[dict[int, State]], None]) -> None:
        super().__init__()
        self.poll = member.poll
        self._member, self._on_rescued = member, on_rescued
        self._sweep_at = 0
        self._future_cursors: set[str] = set()

    def step(self) -> None:
        member = self._member
        with member.store.read() as tx:
            runners, now = tx.runners.all(), tx.now
        if not member.is_steady(now):
            return
        silent = [runner for runner in runners if self._is_given_up(runner, now)]
        from_the_future = any(runner.heartbeat_at > now + SECOND for runner in runners)
        # A claim can commit just after its runner was given up, hence the sweep.
        if silent or from_the_future or member.monotonic() >= self._sweep_at:
            self._rescue(silent, from_the_future)
            self._report_future_cursors()
            self._sweep_at = member.monotonic() + member.settings.lease

    def _is_given_up(self, runner: RunnerRow, now: int) -> bool:
        # What kept our own heartbeat from the database may have kept theirs.
        return now > max(runner.heartbeat_at, self._member.steady_since) + runner.lease

    def _rescue(self, silent: list[RunnerRow], from_the_future: bool) -> None:
        member = self._member
        with member.transaction() as tx:
            if not member.is_steady(tx.now):
                return
            tx.session.lock("revisions")
            if from_the_future:
                tx.runners.forget_future_heartbeats()
            gone = [runner for runner in silent if tx.runners.give_up(runner)]
            held = tx.claims.abandoned()
            results = [outcomes.crash(h.seq, h.token, on_crash_of(tx, h), h.crashes) for h in held]
            states = end_claims(tx, held, results, gone[0].name if len(gone) == 1 else None)
            if gone:
                reconciler.reconcile(tx, member.name)
            now = tx.now
        for runner in gone:
            silence = roughly(now - runner.heartbeat_at)
            log.warning("runner %s has been silent for %s, and is given up", runner.name, silence)
        for each in [each for each in held if each.seq in states][:_MOST_LOGGED]:
            id = firing_id(each.seq, each.queue, each.occurrence_key, each.target)
            about = {"schedule": each.queue, "firing": id}
            status = states[each.seq].status
            log.warning(
                "%s: %s lost its runner, and is now %s", each.queue, id, status, extra=about
            )
        if gone or states:
            self._on_rescued(states)

    def _report_future_cursors(self) -> None:
        with self._member.store.read() as tx:
            names = {cursor.schedule for cursor in tx.cursors.in_the_future(MINUTE)}
        for name in sorted(names - self._future_cursors)[:_MOST_LOGGED]:
            log.error(
                "%s: planned ahead of the clock, which must have been set back, so it fires nothing"
                " until then. To reopen its instants: duetime schedules rewind %s",
                *(name, name),
                extra={"schedule": name},
            )
        self._future_cursors = names


def on_crash_of(tx: Transaction, held: HeldClaim) -> OnCrash:
    return "rerun" if held.revision is None else tx.schedules.definition(held.revision).on_crash


def end_claims(
    tx: Transaction, held: list[HeldClaim], results: list[AttemptResult], runner: str | None
) -> dict[int, State]:
    states = tx.results.settle(results, runner)
    if states:
        tx.claims.release({each.queue for each in held}, list(states))
    return states
