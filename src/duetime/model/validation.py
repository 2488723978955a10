"""From a schedule's raw keys to a `Schedule`, finding every problem on the way."""

from collections.abc import Hashable, Mapping
from typing import Any

from duetime.cadence import (
    CADENCE_KEYS,
    UTC_ZONE,
    AtStart,
    PerRecurrence,
    Rule,
    build_rule,
    load_zone,
    split_zone,
)
from duetime.durations import format_duration
from duetime.errors import DefinitionError, Problem, did_you_mean
from duetime.model import keys
from duetime.model.catalogue import Catalogue, kind_of
from duetime.model.drafts import ScheduleDraft
from duetime.model.expressions import input_problems
from duetime.model.keys import UNREADABLE, WORK_KEYS
from duetime.model.problems import place_of, placed
from duetime.model.schedule import TARGET_ZONE, Schedule
from duetime.model.spread import LONGEST_WINDOW
from duetime.model.target import RECURRENCES, TENANTS
from duetime.model.work import Work, WorkName
from duetime.times import EARLIEST

RuleCache = dict[Hashable, Rule]

_NO_WORK = WorkName("", "")
_FROM_THE_WORK = ("timeout", "limit", "keep_completed", "keep_finished", "keep_result", "keep_logs")
_GROUPS = {"per_tenant": TENANTS, "per_recurrence": RECURRENCES}


class ScheduleCheck:
    """One pass over one draft. A key that cannot be read silences the checks that need it."""

    def __init__(
        self,
        draft: ScheduleDraft,
        catalogue: Catalogue,
        holidays: Mapping[str, object],
        rules: RuleCache,
        problems: list[Problem],
    ) -> None:
        """`holidays` are the declared ones by name, and None for those with problems."""
        self._holidays = holidays
        self._draft = draft
        self._catalogue = catalogue
        self._rules = rules
        self._problems = problems
        self._cadence: dict[str, object] = {}
        self._works: dict[str, object] = {}
        self._fields: dict[str, Any] = {}
        self._unreadable: set[str | None] = set()

    def schedule(self, upstream: Schedule | None) -> Schedule:
        """The schedule, which is fit to run only if no error was recorded."""
        for key, value in self._draft.values.items():
            self._read(key, value)
        fields = self._fields
        group = _GROUPS.get(fields.pop("scope", "global"))
        if is_follower := "after" in fields or "after" in self._unreadable:
            rule = self._follow(upstream, group)
        else:
            rule = self._per_recurrence() if group == RECURRENCES else self._rule()
        if rule and rule.own_zone:  # So that fire.local is on the same clock.
            fields.setdefault("tz", rule.own_zone.name)
        work = self._work()
        self._check_scope(group, is_follower)
        self._check_catch_up()
        if upstream:
            fields |= {"on_misfire": upstream.on_misfire, "grace": upstream.grace}
        if fields.get("stagger"):
            self._check_stagger(rule)
        if work:
            self._check_elevation(work)
            for key in _FROM_THE_WORK:
                fields.setdefault(key, getattr(work, key))
            if work.retry:
                fields.setdefault("retry", work.retry)
        schedule = Schedule(
            name=self._draft.name,
            rule=rule or AtStart(),
            work=work.name if work else _NO_WORK,
            group=TENANTS if "scope" in self._unreadable else group,
            inputs=fields.pop("input", ()),
            position=self._draft.positions.get(""),
            **fields,
        )
        if "input" not in self._unreadable:
            # With entries lost, the work would be blamed for inputs that were in fact given.
            is_whole = not isinstance(self._draft.values.get("input"), keys.PartlyRead)
            judge = work if is_whole else None
            self._problems += input_problems(schedule, judge, self._draft.positions)
        return schedule

    def _read(self, key: str, value: object) -> None:
        try:
            if value is UNREADABLE:
                self._unreadable.add(key)
            elif key == "cron" and isinstance(value, str):
                self._read_cron(value)
            elif key in CADENCE_KEYS:
                self._cadence[key] = value
            elif key in WORK_KEYS:
                self._works[key] = value
            elif key == "retry":
                self._fields[key] = keys.read_retry(value, self._draft.positions)
            elif key in keys.READERS:
                self._fields[key] = keys.READERS[key](key, value)
            else:
                self._unreadable.add(keys.meant_key(key, keys.SCHEDULE_KEYS))
                self._record(key, keys.unknown_key(key, keys.SCHEDULE_KEYS, None))
        except DefinitionError as error:
            self._unreadable.add(key)
            self._record(key, *error.problems)

    def _read_cron(self, text: str) -> None:
        zone, self._cadence["cron"] = split_zone(text)
        if zone is None:
            return
        self._fields["tz"] = name = load_zone(zone).name
        given = self._draft.values.get("tz", name)
        if given is not UNREADABLE and keys.READERS["tz"]("tz", given) != name:
            raise DefinitionError(f"cron names {name}, but tz another zone", "Keep one of them.")

    def _rule(self) -> Rule | None:
        may_need_none = "scope" in self._unreadable and not self._cadence
        if may_need_none or not self._unreadable.isdisjoint(CADENCE_KEYS):
            return None
        tz = self._fields.get("tz", TARGET_ZONE)
        if isinstance(name := self._cadence.get("holidays"), str) and name in self._holidays:
            if (declared := self._holidays[name]) is None:
                return None
            self._cadence["holidays"] = declared
        # By repr: values may be lists, and 1 equals True.
        signature = (tz, repr(self._cadence))
        if signature not in self._rules:
            zone = UTC_ZONE if tz == TARGET_ZONE else load_zone(tz)
            try:
                self._rules[signature] = build_rule(self._cadence, self._draft.positions, zone)
            except DefinitionError as error:
                self._problems += map(self._with_declared_holidays, error.problems)
                return None
        return self._rules[signature]

    def _with_declared_holidays(self, problem: Problem) -> Problem:
        """An unknown code may be a block's name, misspelt."""
        is_unknown = problem.message.startswith("there are no holidays")
        hint = did_you_mean(str(self._cadence["holidays"]), self._holidays) if is_unknown else ""
        return problem._replace(fix=hint or problem.fix)

    def _follow(self, upstream: Schedule | None, group: str | None) -> Rule | None:
        """Its cadence and zone are its upstream's. With none, that problem is already recorded."""
        name, fields = self._draft.name, self._fields
        fields.setdefault("on_overlap", "queue")
        for key in list(self._cadence)[:1]:
            fix = "It has its upstream's instants. Remove the cadence, or remove after."
            self._refuse(key, f"{name} has both after and a cadence of its own", fix)
        for key in ("on_misfire", "grace"):
            if fields.pop(key, None) is not None:
                cause = f"{key} has no effect on {name}: its upstream's decides what is missed"
                self._record(key, Problem(cause, "Remove it.", warning=True))
        if upstream is None or upstream.work == _NO_WORK:
            return None
        if "scope" not in self._unreadable and (misfit := _scopes_misfit(name, group, upstream)):
            self._refuse("after", *misfit)
            return None
        if fields.get("tz", upstream.tz) != upstream.tz:
            fix = f"Remove tz: it has that of {upstream.name}, {upstream.tz}."
            self._refuse("tz", f"{name} has another zone than its upstream", fix)
        fields["after"], fields["tz"] = upstream.name, upstream.tz
        if upstream.follows_targets and not group:  # One firing stands for the date in all zones.
            fields["tz"] = (upstream.rule.own_zone or UTC_ZONE).name
        return upstream.rule

    def _per_recurrence(self) -> Rule:
        name, fix = self._draft.name, "Remove it, and give one to each recurrence as you put it."
        for key in list(self._cadence)[:1]:
            self._refuse(key, f"{name} is per_recurrence, so it has no cadence of its own", fix)
        if self._fields.setdefault("tz", TARGET_ZONE) != TARGET_ZONE:
            self._refuse("tz", f"{name} is per_recurrence, so it has no zone of its own", fix)
        return PerRecurrence()

    def _work(self) -> Work | None:
        named, own = self._works, self._draft.own_work
        if len(named) + bool(own) > 1:
            found = " and ".join([*named, *["the function that it decorates"] * bool(own)])
            message = f"{self._draft.name} names more than one work: {found}"
            self._refuse([*named][-1], message, "Keep one, and give the other its own schedule.")
            return None
        if own:
            return self._catalogue.for_function(own.function)
        if not named:
            if self._unreadable.isdisjoint(WORK_KEYS):
                fix = "Add one of use_case, command, gateway or bespoke."
                self._refuse("", f"{self._draft.name} names no work", fix)
            return None
        [(kind, name)] = named.items()
        try:
            if isinstance(name, str):
                return self._catalogue.named(WorkName(kind, name))
            if kind == "use_case" and callable(name):
                return self._catalogue.for_function(name)
            self._refuse(kind, f"{kind} takes one name, not {name!r}", "Give the name as text.")
        except DefinitionError as error:
            self._record(kind, *error.problems)
        return None

    def _check_scope(self, group: str | None, is_follower: bool) -> None:
        name = self._draft.name
        if "after_outcome" in self._fields and not is_follower:
            fix = "Name its upstream with after, or remove after_outcome."
            self._refuse("after_outcome", f"{name} has after_outcome, but no after", fix)
        if "scope" in self._unreadable or group == RECURRENCES:
            return
        if "min_interval" in self._fields:
            fix = "It limits the cadences of recurrences. Remove it, or say scope per_recurrence."
            self._refuse("min_interval", f"{name} has min_interval, but a cadence of its own", fix)
        if is_follower:
            return
        if group == TENANTS:
            if "stagger" not in self._fields and "stagger" not in self._unreadable:
                message = f"{name} is per_tenant with no stagger: every tenant is due at once"
                fix = "Spread them with a window such as stagger 30m, or say stagger 0s."
                self._record("scope", Problem(message, fix, warning=True))
        elif self._fields.get("tz") == TARGET_ZONE:
            fix = 'Add scope per_tenant, or name a zone such as "Europe/Berlin".'
            self._refuse("tz", f"{name} has tz target, but a global schedule has no targets", fix)

    def _check_catch_up(self) -> None:
        fields = self._fields
        if fields.get("on_misfire") != "run_all":
            return
        if (policy := fields.setdefault("on_overlap", "queue")) in ("skip", "replace"):
            self._refuse(
                "on_overlap",
                f"{self._draft.name} has on_misfire run_all, but on_overlap {policy} would discard "
                "the catch-up",
                "Use on_overlap queue or allow.",
            )

    def _check_stagger(self, rule: Rule | None) -> None:
        window = self._fields["stagger"]
        gap = rule.shortest_gap() if rule else None
        if rule and gap is not None and window >= gap and _repeats(rule):
            cause = "reaches the next instant"
            fix = f"Make it shorter than {format_duration(gap)}, the cadence's shortest gap."
        elif window > LONGEST_WINDOW:
            cause, fix = "is too long", f"The longest is {format_duration(LONGEST_WINDOW)}."
        else:
            return
        message = f"the stagger of {self._draft.name}, {format_duration(window)}, {cause}"
        self._refuse("stagger", message, fix)

    def _check_elevation(self, work: Work) -> None:
        elevated = self._fields.get("run_as_sudo", False)
        if elevated == work.run_as_sudo or "run_as_sudo" in self._unreadable:
            return
        name, its_work = self._draft.name, f"its {kind_of(work.name)} {work.name.name}"
        fix = "Declare it on both, or on neither."
        if work.name.kind == "bespoke":
            message = f"{name} has run_as_sudo, but a bespoke cannot be elevated"
            fix = "Declare the function with @app.use_case(run_as_sudo=True), and name that."
        elif elevated:
            message = f"{name} has run_as_sudo, but {its_work} does not"
        else:
            message = f"{name} does not have run_as_sudo, but {its_work} does"
        self._refuse("run_as_sudo" if elevated else work.name.kind, message, fix)

    def _refuse(self, key: str, message: str, fix: str) -> None:
        self._record(key, Problem(message, fix))

    def _record(self, key: str, *problems: Problem) -> None:
        self._problems += placed(problems, place_of(self._draft.positions, key))


def _scopes_misfit(name: str, group: str | None, upstream: Schedule) -> tuple[str, str] | None:
    """The cause and the fix."""
    if upstream.is_per_recurrence or group == RECURRENCES:
        which = upstream.name if upstream.is_per_recurrence else name
        return (
            f"{name} cannot be after {upstream.name}: {which} is per_recurrence, so its scope has"
            " no instants to share",
            f"Have the work of {upstream.name} set a timer for what follows it.",
        )
    if group and group != upstream.group:
        return (
            f"{name} is per_tenant, but its upstream {upstream.name} is {upstream.scope}, so a"
            " tenant has no firing of its own to follow",
            f"Give both scope per_tenant, or make {name} global.",
        )
    return None


def _repeats(rule: Rule) -> bool:
    first = rule.after(EARLIEST - 1, UTC_ZONE)
    return first is not None and rule.after(first, UTC_ZONE) is not None
