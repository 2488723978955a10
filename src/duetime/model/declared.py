"""Everything that one process declares."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from duetime.errors import Problem, UsageError, did_you_mean
from duetime.model.hooks import Hooks
from duetime.model.identity import TIMER_QUEUE
from duetime.model.schedule import Schedule
from duetime.model.target import Target
from duetime.model.work import Work, WorkName

TenantSource = Callable[[], Iterable[Target]]


class Model(NamedTuple):
    """Valid declarations: each schedule's work is among `works`, and its inputs fit."""

    schedules: Mapping[str, Schedule]
    works: Mapping[WorkName, Work]
    tenant_source: TenantSource | None = None
    warnings: tuple[Problem, ...] = ()
    hooks: Hooks = Hooks()

    def schedule(self, name: str) -> Schedule:
        if name not in self.schedules:
            raise unknown_schedule(name, self.schedules)
        return self.schedules[name]

    def name_of_schedule_running(self, function: object) -> str:
        """Raises UsageError unless exactly one schedule runs it."""
        works = self._works_of(function)
        names = [name for name, schedule in self.schedules.items() if schedule.work in works]
        if len(names) == 1:
            return names[0]
        what = getattr(function, "__name__", "that function")
        if names:
            raise UsageError(f"several schedules run {what}. Name one of: {', '.join(names)}")
        raise UsageError(f"no schedule of this app runs {what}. Give a schedule's name.")

    def queue_of(self, function: object, *, wants_timers: bool = False) -> str:
        """Its schedule's. For a use case that no schedule runs, that of its timers."""
        works = self._works_of(function)
        use_cases = [name.name for name in works if name.kind == "use_case"]
        is_scheduled = any(schedule.work in works for schedule in self.schedules.values())
        if use_cases and (wants_timers or not is_scheduled):
            return TIMER_QUEUE + use_cases[0]
        return self.name_of_schedule_running(function)

    def _works_of(self, function: object) -> list[WorkName]:
        return [
            name for name, work in self.works.items() if getattr(work, "function", None) == function
        ]


def unknown_schedule(name: str, known: Iterable[str]) -> UsageError:
    advice = did_you_mean(name, known) or "`duetime schedules list` shows those that there are."
    return UsageError(f"there is no schedule named {name!r}. {advice}")
