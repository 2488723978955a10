"""Everything that one process declares."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from duetime.errors import Problem, UsageError, did_you_mean
from duetime.model.hooks import Hooks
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
        works = [
            name for name, work in self.works.items() if getattr(work, "function", None) == function
        ]
        names = [name for name, schedule in self.schedules.items() if schedule.work in works]
        if len(names) == 1:
            return names[0]
        what = getattr(function, "__name__", "that function")
        if names:
            raise UsageError(f"several schedules run {what}. Name one of: {', '.join(names)}")
        timers = f' To list its timers: app.firings("timer:{works[0].name}").' if works else ""
        raise UsageError(f"no schedule of this app runs {what}. Give a schedule's name.{timers}")


def unknown_schedule(name: str, known: Iterable[str]) -> UsageError:
    advice = did_you_mean(name, known) or "`duetime schedules list` shows those that there are."
    return UsageError(f"there is no schedule named {name!r}. {advice}")
