"""Whether this runner's planning and claiming make progress."""

from duetime.durations import roughly
from duetime.engine.runner import Runner
from duetime.engine.running.handlers import work_for
from duetime.errors import StoreError, worded
from duetime.operations.readiness import progress
from duetime.operations.readiness.survey import Survey

_FRESH_FOR = 0.5
"""Seconds. However often health is asked for, the database is asked no more often than this."""


class Health:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._looked_at = float("-inf")
        self._overdue: list[str] = []

    def problems(self) -> list[str]:
        """Empty when all is well. No password is in them."""
        runner = self._runner
        if runner.failure:
            return [f"The runner has failed: {runner.failure}"]
        if error := runner.outage.error:
            return ["Nothing can fire: " + worded(error, "page")]
        if runner.should_stop.is_set():
            return ["The runner is stopping."]
        if (hung := runner.hung_workers.status) and hung.is_unhealthy:
            return [hung.message]
        return self._stuck_services() or self._overdue_work()

    def _stuck_services(self) -> list[str]:
        runner, now = self._runner, self._runner.context.monotonic()
        problems = []
        for name, service in runner.vital_services().items():
            if service.stepped_at is None:
                return ["The runner is starting."]
            silence = now - service.stepped_at
            if silence > service.poll + progress.overdue_after(runner.context.settings.lease):
                problems.append(f"The {name} has been stuck for {roughly(silence)}.")
        return problems

    def _overdue_work(self) -> list[str]:
        if self._runner.context.clock.monotonic() - self._looked_at >= _FRESH_FOR:
            try:
                with self._runner.context.read() as tx:
                    found = list(progress.by_queue(Survey(tx)))
            except StoreError as error:
                return ["Nothing can fire: " + worded(error, "page")]
            model = self._runner.context.model
            errors = (f for queue, f in found if f.severity == "error" and work_for(model, queue))
            self._overdue = [finding.message for finding in errors]
            self._looked_at = self._runner.context.clock.monotonic()
        return self._overdue
