"""The assurance report: will what is declared fire? It runs outside any runner, and only reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from duetime.errors import StoreError
from duetime.model.schedule import Schedule
from duetime.operations.context import AppContext
from duetime.operations.names import declared_names
from duetime.operations.queries.commands import commands
from duetime.operations.queries.schedules import present
from duetime.operations.readiness import (
    coverage,
    database,
    definitions,
    failing,
    history,
    holds,
    progress,
    recurrences,
    replaced,
    trouble,
    unrun,
)
from duetime.operations.readiness.finding import FAILED_OR_UNRUN, Finding, by_harm
from duetime.operations.readiness.survey import Survey

__all__ = ["Elevated", "Finding", "Report", "assess"]


@dataclass(frozen=True, slots=True)
class Elevated:
    """A schedule with `run_as_sudo`."""

    schedule: str
    work: str
    systems: tuple[str, ...]
    doc: str

    @property
    def finding(self) -> Finding:
        message = f"{self.schedule} runs {self.work} with run_as_sudo."
        message += f" Systems: {', '.join(self.systems) or 'none named'}. {self.doc}"
        advice = "Check that it still needs to act across tenants."
        return Finding("elevated", "info", self.schedule, message.rstrip(), advice)


@dataclass(frozen=True, slots=True)
class Report:
    ready: bool
    findings: list[Finding]
    """The gravest first. Each of `elevated` is here too, under the code "elevated"."""
    elevated: list[Elevated]
    strictly_ready: bool = True
    """It is ready, and no warning is of work that failed or did not run."""

    @classmethod
    def of(
        cls, findings: list[Finding], schedules: Iterable[Schedule], lines: Mapping[str, str]
    ) -> Self:
        by_name = {schedule.name: schedule for schedule in schedules if schedule.run_as_sudo}
        elevated = [
            Elevated(name, str(schedule.work), schedule.systems, schedule.doc)
            for name, schedule in sorted(by_name.items())
        ]
        findings = sorted(findings + [each.finding for each in elevated], key=by_harm)
        findings = [replace(each, command=lines.get(each.schedule or "")) for each in findings]
        ready = all(each.severity != "error" for each in findings)
        warned_of = {each.code for each in findings if each.severity == "warning"}
        return cls(ready, findings, elevated, ready and warned_of.isdisjoint(FAILED_OR_UNRUN))


def assess(context: AppContext) -> Report:
    """A database that is absent or away is a finding, not an exception."""
    source, store = context.model.schedules, context.store
    try:
        with store.peek() as tx:
            if tx:
                return _assess(Survey(tx), context)
        obstacle = database.absent(store.location)
    except StoreError as error:
        obstacle = database.unusable(error)
    now = present(context)
    schedules = list(source.values())
    findings = [obstacle, *definitions.check(schedules, lambda _: [], now)]
    return Report.of(findings, schedules, commands(context.model, None))


def _assess(survey: Survey, context: AppContext) -> Report:
    declared, location = context.model.schedules, context.store.location
    names = declared_names(context.model, survey.tx)
    source = {stored: declared[name].known_as(stored) for stored, name in names.items()}
    in_force = {name: found for name, row in survey.schedules.items() if (found := row.in_force)}
    schedules = list({**in_force, **source}.values())
    findings = list(database.check(location))
    findings += coverage.check(survey, source)
    findings += progress.check(survey)
    findings += recurrences.check(survey)
    findings += holds.check(survey, schedules, context.model.limits)
    findings += failing.check(survey)
    findings += replaced.check(survey)
    findings += trouble.check(survey)
    findings += unrun.check(survey)
    findings += history.check(survey, schedules, location, context.settings.retention)
    findings += definitions.check(schedules, cache(survey.tx.targets.zones), survey.now)
    lines = commands(context.model, survey.tx)
    # What is in force is what has the authority, whatever the source now says.
    return Report.of(findings, [*source.values(), *in_force.values()], lines)
