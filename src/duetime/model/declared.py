"""Everything that one process declares."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

from msgspec.structs import replace

from duetime.errors import Advice, Problem, UsageError, did_you_mean
from duetime.model.hooks import Hooks
from duetime.model.identity import TIMER_QUEUE, use_case_of
from duetime.model.limits import Limit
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
    former_works: Mapping[WorkName, WorkName] = {}
    """The present name of each use case that had another."""
    limits: Mapping[str, Limit] = {}
    upstreams: frozenset[str] = frozenset()
    """The schedules that others are after."""

    def with_limits(self, limits: Iterable[Limit]) -> Self:
        """Each learns which queues it counts."""
        if not (declared := {limit.name: limit for limit in limits}):
            return self
        queues: dict[str, list[str]] = {name: [] for name in declared}
        for queue in sorted([*self.schedules, *(TIMER_QUEUE + name for name in self.use_cases())]):
            for name in self.limits_of(queue):
                queues[name].append(queue)
        return self._replace(
            limits={n: replace(limit, queues=tuple(queues[n])) for n, limit in declared.items()}
        )

    def limits_of(self, queue: str) -> list[str]:
        """A schedule's own limit adds to that of its work."""
        if schedule := self.schedules.get(queue):
            names = [schedule.limit, self.works[schedule.work].limit]
        else:
            work = self.work(WorkName("use_case", use_case_of(queue) or ""))
            names = [work.limit] if work else []
        return sorted({name for name in names if name})

    def schedule(self, name: str) -> Schedule:
        """By its present name, or a former one."""
        renamed = (each for each in self.schedules.values() if name in each.formerly)
        if not (schedule := self.schedules.get(name) or next(renamed, None)):
            raise unknown_schedule(name, self.schedules)
        return schedule

    def with_recurrences(self) -> list[str]:
        return [name for name, each in self.schedules.items() if each.is_per_recurrence]

    def work(self, name: WorkName) -> Work | None:
        """By its present name, or a former one."""
        return self.works.get(self.former_works.get(name, name))

    def use_cases(self) -> dict[str, Work]:
        """By their present names and their former ones."""
        names = [name for name in (*self.works, *self.former_works) if name.kind == "use_case"]
        return {name.name: self.works[self.former_works.get(name, name)] for name in names}

    def timer_queues(self, queue: str) -> list[str]:
        """A timer stays in the queue that it was set in, so a use case has one for each name."""
        if not self.former_works or not (use_case := use_case_of(queue)):
            return [queue]
        name = WorkName("use_case", use_case)
        name = self.former_works.get(name, name)
        formers = (former for former, present in self.former_works.items() if present == name)
        return [TIMER_QUEUE + each.name for each in (name, *formers)]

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
    advice = did_you_mean(name, known) or Advice(
        "app.schedules() lists those that there are.",
        cli="`duetime schedules list` shows those that there are.",
        page="The overview lists those that there are.",
    )
    return UsageError(f"there is no schedule named {name!r}. " + advice)
