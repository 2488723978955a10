"""Where sources put their declarations, and where those become a model."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from duetime.errors import DefinitionError, Position, Problem
from duetime.model import formerly
from duetime.model.catalogue import Catalogue
from duetime.model.declared import Model, TenantSource
from duetime.model.drafts import (
    DeclaredHolidays,
    DeclaredWork,
    DeferredWork,
    OwnWork,
    ScheduleDraft,
    SpoiledWork,
)
from duetime.model.hooks import Hooks
from duetime.model.keys import name_problem
from duetime.model.limits import LimitDraft, LimitUser, read_limits, unknown_limits
from duetime.model.problems import declared_twice, place_of, placed
from duetime.model.schedule import Schedule
from duetime.model.upstreams import upstreams_first
from duetime.model.validation import RuleCache, ScheduleCheck
from duetime.model.work import Work, WorkName


class _Tenants(NamedTuple):
    source: TenantSource


_Work = DeclaredWork | DeferredWork | SpoiledWork
_Entry = (
    DeclaredHolidays | LimitDraft | ScheduleDraft | Schedule | _Work | Problem | _Tenants | Hooks
)
_E = TypeVar("_E", bound=_Entry)

_GIVE_A_NAME = 'A schedule is named after its work by default. Pass name="..." to tell them apart.'


class Registry:
    """Declarations in any order. Nothing is judged until `build`, which judges it all."""

    def __init__(self) -> None:
        # By identity, so that merging the same registry twice adds nothing.
        self._entries: dict[int, _Entry] = {}
        self._sources: dict[Hashable, dict[int, _Entry]] = {}
        """The entries that came from files, by source."""
        self._made: dict[WorkName, Work] = {}
        self._model: Model | None = None
        self.schedule_checks: list[Callable[[ScheduleDraft, Schedule], Problem | None]] = []
        self._lock = threading.RLock()

    def add_work(self, work: Work, *, function: object = None) -> None:
        """`function` lets schedules refer to the work by the function that it calls."""
        self._add(DeclaredWork(work, function))

    def defer_work(self, name: WorkName, make: Callable[[], Work]) -> None:
        """Declare work that `build` makes, once for each name, when all sources are loaded."""
        self._add(DeferredWork(name, make))

    def declare_schedule(
        self,
        name: str,
        values: Mapping[str, object],
        positions: Mapping[str, Position],
        own_work: OwnWork | None = None,
    ) -> None:
        """`values` holds a schedule file's keys. `positions[""]` is the schedule's own place."""
        self._add(ScheduleDraft(name, values, positions, own_work))

    def add_schedule(self, schedule: Schedule) -> None:
        """Add one that is already built. Only its name, and that its work exists, are checked."""
        self._add(schedule)

    def add_holidays(self, declared: DeclaredHolidays) -> None:
        self._add(declared)

    def declare_limit(self, draft: LimitDraft) -> None:
        self._add(draft)

    def add_problem(self, problem: Problem) -> None:
        self._add(problem)

    def add_problems(self, problems: Iterable[Problem], position: Position | None = None) -> None:
        """Those that have no place yet are put at `position`."""
        for problem in placed(problems, position) if position else problems:
            self._add(problem)

    def withdraw(self, problem: Problem) -> None:
        """Take back this very problem, if it is still held."""
        with self._lock:
            self._entries.pop(id(problem), None)
            self._model = None

    def spoil(self, name: WorkName) -> None:
        """A reported problem kept this work from being declared: do not blame its schedules."""
        self._add(SpoiledWork(name))

    def set_tenant_source(self, source: TenantSource) -> None:
        """A second, different source is a problem: each would remove the other's tenants."""
        self._add(_Tenants(source))

    def add_hooks(self, hooks: Hooks) -> None:
        self._add(hooks)

    def merge(self, other: "Registry", *, source: Hashable = None) -> None:
        """Take in what `other` holds now. What came from one `source` is taken only once."""
        with self._lock:
            if source in self._sources:
                return
            entries = dict(other._entries)
            for known, ids in other._sources.items():
                if known in self._sources:
                    for entry_id in ids:
                        entries.pop(entry_id, None)
            self._entries |= entries
            self._sources = other._sources | self._sources
            if source is not None:
                self._sources[source] = entries
            self._model = None

    def has_source(self, source: Hashable) -> bool:
        return source in self._sources

    def replace_sources(self, fresh: "Registry") -> None:
        """Drop all that was merged from a `source`, and take in `fresh`."""
        with self._lock:
            stale = {key for entries in self._sources.values() for key in entries}
            self._entries = {key: e for key, e in self._entries.items() if key not in stale}
            self._sources = {}
            self.merge(fresh)
            wanted = {deferred.name for deferred in self._all(DeferredWork)}
            self._made = {name: work for name, work in self._made.items() if name in wanted}

    def copy(self) -> "Registry":
        twin = Registry()
        with self._lock:
            twin.merge(self)
            twin._made, twin.schedule_checks = dict(self._made), self.schedule_checks
        return twin

    def remove(self, schedule_names: Iterable[str], work_names: Iterable[WorkName]) -> None:
        schedules, works = set(schedule_names), set(work_names)

        def is_removed(entry: _Entry) -> bool:
            if isinstance(entry, ScheduleDraft | Schedule):
                return entry.name in schedules
            if isinstance(entry, DeclaredWork):
                return entry.work.name in works
            return isinstance(entry, DeferredWork | SpoiledWork) and entry.name in works

        with self._lock:
            self._entries = {key: e for key, e in self._entries.items() if not is_removed(e)}
            self._made = {name: work for name, work in self._made.items() if name not in works}
            self._model = None

    def build(self) -> Model:
        """The model, or one `DefinitionError` that holds every problem, warnings included."""
        with self._lock:
            if self._model is None:
                self._model = self._build()
            return self._model

    def _add(self, entry: _Entry) -> None:
        with self._lock:
            self._entries[id(entry)] = entry
            self._model = None

    def _all(self, kind: type[_E]) -> list[_E]:
        return [entry for entry in self._entries.values() if isinstance(entry, kind)]

    def _build(self) -> Model:
        problems: list[Problem] = []
        catalogue = Catalogue(problems)
        self._make_deferred(catalogue, problems)
        problems += self._all(Problem)
        catalogue.spoiled.update(spoiled.name for spoiled in self._all(SpoiledWork))
        for declared in (*self._all(DeclaredWork), *map(DeclaredWork, self._made.values())):
            catalogue.add(declared)
        explicit = set(catalogue.works)
        catalogue.add_own_works(self._all(ScheduleDraft))
        schedules = self._schedules(catalogue, problems)
        formerly.check_schedules(schedules, problems)
        own = (each for each in schedules.values() if each.work not in explicit)
        former_works = formerly.former_use_cases(catalogue.works, own, problems)
        tenant_source = self._tenant_source(problems)
        limits = read_limits(self._all(LimitDraft), problems)
        problems += unknown_limits(self._limit_users(catalogue), limits)
        found = sorted(dict.fromkeys(problems), key=lambda p: p.position or Position(""))
        if not all(problem.warning for problem in found):
            raise DefinitionError.of(found)
        hooks = Hooks(
            tuple(hook for each in self._all(Hooks) for hook in each.lifespans),
            tuple(hook for each in self._all(Hooks) for hook in each.around_attempt),
        )
        for work in catalogue.works.values():
            work.learn_hooks(hooks)
        return Model(
            schedules=schedules,
            works=catalogue.works,
            tenant_source=tenant_source,
            warnings=tuple(found),
            hooks=hooks,
            former_works=former_works,
            upstreams=frozenset(each.after for each in schedules.values() if each.after),
        ).with_limits(limits.values())

    def _limit_users(self, catalogue: Catalogue) -> Iterator[LimitUser]:
        for work in catalogue.works.values():
            if work.limit:
                yield LimitUser(work.limit, work.position)
        for _, values, positions, _ in self._all(ScheduleDraft):
            if isinstance(name := values.get("limit"), str):
                yield LimitUser(name, place_of(positions, "limit"))

    def _make_deferred(self, catalogue: Catalogue, problems: list[Problem]) -> None:
        # Making work imports users' modules, which may declare more of it.
        def is_waiting(deferred: DeferredWork) -> bool:
            return deferred.name not in self._made and deferred.name not in catalogue.spoiled

        while waiting := list(filter(is_waiting, self._all(DeferredWork))):
            for name, make in filter(is_waiting, waiting):
                try:
                    self._made[name] = make()
                except DefinitionError as error:
                    problems += error.problems
                    catalogue.spoiled.add(name)

    def _schedules(self, catalogue: Catalogue, problems: list[Problem]) -> dict[str, Schedule]:
        schedules: dict[str, Schedule] = {}
        declared = [e for e in self._entries.values() if isinstance(e, ScheduleDraft | Schedule)]
        checked = self._checked(declared, catalogue, problems)
        for entry in declared:
            schedule = checked[id(entry)]
            problems += () if schedule.after else _cadence_warnings(entry, schedule)
            if problem := name_problem("schedule", schedule.name, schedule.position):
                problems.append(problem)
            elif (first := schedules.setdefault(schedule.name, schedule)) is not schedule:
                what = f"schedule {schedule.name}"
                fix = _GIVE_A_NAME if _is_named_after_its_work(entry, schedule) else ""
                problems.append(declared_twice(what, first.position, schedule.position, fix))
        return schedules

    def _checked(
        self,
        declared: list[ScheduleDraft | Schedule],
        catalogue: Catalogue,
        problems: list[Problem],
    ) -> dict[int, Schedule]:
        """By the identity of its declaration."""
        checked: dict[int, Schedule] = {}
        rules: RuleCache = {}
        holidays = self._holidays(problems)
        for entry, upstream in upstreams_first(declared, problems):
            if isinstance(entry, ScheduleDraft):
                check = ScheduleCheck(entry, catalogue, holidays, rules, problems)
                schedule = checked[id(entry)] = check.schedule(checked.get(id(upstream)))
                problems += filter(None, (each(entry, schedule) for each in self.schedule_checks))
            else:
                checked[id(entry)] = entry
                try:
                    catalogue.named(entry.work)
                except DefinitionError as error:
                    problems.append(error.problems[0]._replace(position=entry.position))
        return checked

    def _holidays(self, problems: list[Problem]) -> dict[str, object]:
        firsts: dict[str, DeclaredHolidays] = {}
        for each in self._all(DeclaredHolidays):
            if (first := firsts.setdefault(each.name, each)) is not each:
                what = f"holidays {each.name}"
                problems.append(declared_twice(what, first.position, each.position))
        return {name: each.holidays for name, each in firsts.items()}

    def _tenant_source(self, problems: list[Problem]) -> TenantSource | None:
        sources = [entry.source for entry in self._all(_Tenants)]
        problems += (
            declared_twice("the tenant source", _defined_at(sources[0]), _defined_at(source))
            for source in sources
            if source != sources[0]
        )
        return sources[0] if sources else None


def _cadence_warnings(entry: ScheduleDraft | Schedule, schedule: Schedule) -> Iterator[Problem]:
    for warning in schedule.rule.warnings:
        own = entry.positions.get("cron") if isinstance(entry, ScheduleDraft) else None
        message = f"the cadence of {schedule.name}: {warning.message}"
        yield warning._replace(message=message, position=own or schedule.position)


def _is_named_after_its_work(entry: ScheduleDraft | Schedule, schedule: Schedule) -> bool:
    if isinstance(entry, ScheduleDraft) and entry.own_work:
        return entry.own_work.name == schedule.name
    is_python = schedule.position is not None and schedule.position.file.endswith(".py")
    return is_python and schedule.work.name == schedule.name


def _defined_at(function: object) -> Position | None:
    code = getattr(function, "__code__", None)
    return Position(code.co_filename, code.co_firstlineno) if code else None
