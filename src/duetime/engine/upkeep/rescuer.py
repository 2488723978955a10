"""Taking over from runners that have fallen silent."""

from collections.abc import Callable

from duetime.durations import MINUTE, SECOND, roughly
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.planning import reconciler
from duetime.engine.running.attempt_log import log_ended_claims
from duetime.engine.running.completion import end_claims
from duetime.engine.running.results import crashed
from duetime.engine.service import Service
from duetime.errors import Advice
from duetime.store.states import State
from duetime.store.tables.alerts import NO_QUEUE, Example, Incident, Trouble
from duetime.store.tables.runners import RunnerRow

_MOST_LOGGED = 20


class Rescuer(Service):
    def __init__(
        self, context: RunnerContext, on_rescued: Callable[[dict[int, State]], None]
    ) -> None:
        super().__init__()
        self.poll = context.settings.heartbeat_interval
        self._context, self._on_rescued = context, on_rescued
        self._sweep_at = 0
        self._future_cursors: set[str] = set()

    def step(self) -> None:
        context = self._context
        with context.read() as tx:
            runners, now = tx.runners.all(), tx.now
        if not context.is_steady(now):
            return
        silent = [runner for runner in runners if self._is_given_up(runner, now)]
        from_the_future = any(runner.heartbeat_at > now + SECOND for runner in runners)
        # A claim can commit just after its runner was given up, hence the sweep.
        if silent or from_the_future or context.monotonic() >= self._sweep_at:
            self._rescue(silent, from_the_future)
            self._report_future_cursors()
            self._sweep_at = context.monotonic() + context.settings.lease

    def _is_given_up(self, runner: RunnerRow, now: int) -> bool:
        # What kept our own heartbeat from the database may have kept theirs.
        return now > max(runner.heartbeat_at, self._context.steady_since) + runner.lease

    def _rescue(self, silent: list[RunnerRow], from_the_future: bool) -> None:
        context = self._context
        with context.transaction() as tx:
            if not context.is_steady(tx.now):
                return
            tx.schedules.lock_revisions()
            if from_the_future:
                tx.runners.forget_future_heartbeats()
            gone = [runner for runner in silent if tx.runners.give_up(runner)]
            if gone:
                reconciler.reconcile(tx, context.name)
            held = tx.claims.abandoned()
            states = end_claims(tx, held, crashed, gone[0].name if len(gone) == 1 else None)
            if died := [runner.name for runner in gone if not runner.ad_hoc]:
                tx.alerts.note([Incident(NO_QUEUE, Trouble.CRASHED, len(died), Example(died[-1]))])
            now = tx.now
        for runner in gone:
            silence = roughly(now - runner.heartbeat_at)
            log.warning("runner %s has been silent for %s, and is given up", runner.name, silence)
        log_ended_claims(held, states, "lost its runner")
        if gone or states:
            self._on_rescued(states)

    def _report_future_cursors(self) -> None:
        with self._context.read() as tx:
            names = {cursor.schedule for cursor in tx.cursors.in_the_future(MINUTE)}
        for name in sorted(names - self._future_cursors)[:_MOST_LOGGED]:
            log.error(
                "%s: planned ahead of the clock, which must have been set back, so it fires nothing"
                " until then. To reopen its instants: %s",
                name,
                Advice(f"app.rewind({name!r})", cli=f"duetime schedules rewind {name}"),
                extra={"schedule": name},
            )
        self._future_cursors = names
