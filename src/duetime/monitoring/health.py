"""Whether this runner's planning and claiming make progress."""

import time

from duetime.durations import SECOND, roughly
from duetime.engine.runner import Runner
from duetime.errors import StoreError
from duetime.model.identity import use_case_of
from duetime.model.work import WorkName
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
            return [f"Nothing can fire: {error}"]
        if runner.should_stop.is_set():
            return ["The runner is stopping."]
        return self._stuck_services() or self._overdue_work()

    def _stuck_services(self) -> list[str]:
        runner, now = self._runner, time.monotonic()
        services = {
            "heartbeat": runner.member,
            "planner": runner.planner,
            "expander": runner.expander,
            "dispatcher": runner.dispatcher,
            "recorder": runner.recorder,
        }
        problems = []
        for name, service in services.items():
            if service.stepped_at is None:
                return ["The runner is starting."]
            silence = round((now - service.stepped_at) * SECOND)
            if silence > service.poll + progress.patience_for(runner.member.settings.lease):
                problems.append(f"The {name} has been stuck for {roughly(silence)}.")
        return problems

    def _overdue_work(self) -> list[str]:
        if time.monotonic() - self._looked_at >= _FRESH_FOR:
            try:
                with self._runner.member.store.read() as tx:
                    found = list(progress.by_queue(Survey(tx)))
            except StoreError as error:
                return [f"Nothing can fire: {error}"]
            errors = (f for queue, f in found if f.severity == "error" and self._declares(queue))
            self._overdue = [finding.message for finding in errors]
            self._looked_at = time.monotonic()
        return self._overdue

    def _declares(self, queue: str) -> bool:
        model = self._runner.member.model
        if use_case := use_case_of(queue):
            return WorkName("use_case", use_case) in model.works
        return queue in model.schedules
