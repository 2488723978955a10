"""Running a scenario: its trials take turns, so that a drift in speed touches them all alike."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from benchmarks.harness.databases import Databases, PostgresDatabases, SqliteDatabases
from benchmarks.harness.isolation import Failure, call_in_fresh_process
from benchmarks.harness.plan import Engine, Figures, Scenario, Trial
from benchmarks.report.machine import describe_hardware, describe_versions
from benchmarks.report.results import Outcome, Result
from benchmarks.report.wording import list_figures


class Arena:
    def __init__(self, scale: float, runs: int, say: Callable[[str], None]) -> None:
        self._scale, self._runs, self._say = scale, runs, say
        self._databases: dict[Engine, Databases] = {}
        self._prepared: dict[str, str] = {}

    def run(self, scenario: Scenario) -> Result:
        began = time.monotonic()
        runs = 1 if scenario.runs_once else self._runs
        outcomes = {trial.name: Outcome(trial.sizes_at(self._scale)) for trial in scenario.trials}
        for run in range(1, runs + 1):
            for trial in scenario.trials:
                if not outcomes[trial.name].failure:
                    self._take_turn(trial, outcomes[trial.name], f"{scenario.name} {run}/{runs}")
        servers = [each.version for each in self._databases.values()]
        return Result(
            outcomes,
            scale=self._scale,
            runs=runs,
            seconds=time.monotonic() - began,
            date=datetime.now(UTC).date().isoformat(),
            hardware=describe_hardware(),
            versions=[*describe_versions(), *servers],
        )

    def close(self) -> None:
        for databases in self._databases.values():
            databases.close()

    def _take_turn(self, trial: Trial, outcome: Outcome, heading: str) -> None:
        began = time.monotonic()
        try:
            outcome.runs.append(figures := self._measure(trial))
            news = list_figures(figures)
        except Failure as failure:
            outcome.failure, outcome.output = str(failure), failure.output
            news = f"{failure}\n{failure.output}"
        self._say(f"{heading} [{time.monotonic() - began:5.1f} s] {trial.name}: {news}")

    def _measure(self, trial: Trial) -> Figures:
        if trial.engine is None:
            return self._call(trial)
        databases = self._of(trial.engine)
        name = databases.create(self._prepare(trial.after, databases) if trial.after else None)
        try:
            figures = self._call(trial, db=databases.address(name))
            databases.require_durable(name)
            return figures
        finally:
            databases.drop(name)

    def _prepare(self, trial: Trial, databases: Databases) -> str:
        key = repr(trial)
        if key not in self._prepared:
            self._say(f"preparing {trial.name}")
            name = databases.create(None)
            self._call(trial, db=databases.address(name))
            databases.settle(name)
            self._prepared[key] = name
        return self._prepared[key]

    def _call(self, trial: Trial, **db: str) -> Figures:
        arguments = {**db, **trial.sizes_at(self._scale), **trial.options}
        timeout = trial.timeout * max(1, self._scale)
        return call_in_fresh_process(f"benchmarks.{trial.function}", arguments, timeout)

    def _of(self, engine: Engine) -> Databases:
        if engine not in self._databases:
            kind = SqliteDatabases if engine == "SQLite" else PostgresDatabases
            self._databases[engine] = kind()
        return self._databases[engine]
