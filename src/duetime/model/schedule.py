"""A schedule: when, for whom, and under which policies."""

from hashlib import blake2b
from typing import Any, Self

import msgspec

from duetime.cadence import Rule, Zone, load_zone, rule_from_data
from duetime.durations import MINUTE, parse_duration
from duetime.errors import Position
from duetime.model.policies import AfterOutcome, OnCrash, OnMisfire, OnOverlap, Retry
from duetime.model.spread import Scatter, Stagger, stable_hash
from duetime.model.target import RECURRENCES, target_id
from duetime.model.work import WorkName

TARGET_ZONE = "target"
"""The `tz` of a schedule that follows each target's own zone."""

ONE_ATTEMPT = Retry()

_LAST_ZONE_ON_EARTH = "Etc/GMT+12"


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    """Every front door compiles to this. Durations are microseconds."""

    name: str
    rule: Rule
    work: WorkName
    tz: str = "UTC"
    group: str | None = None
    """The targets that it fans out to. None for a global schedule."""
    after: str | None = None
    """Its upstream, whose cadence is then its `rule`."""
    after_outcome: AfterOutcome = "completed"
    stagger: int = 0
    scatter: Scatter | None = None
    min_interval: int = MINUTE
    """The least gap that a recurrence's cadence may have."""
    grace: int = MINUTE
    start_within: int | None = None
    """Counted from when a firing is due."""
    deadline: int | None = None
    """Counted from the instant. A firing must start before it."""
    timeout: int | None = None
    on_misfire: OnMisfire = "run_once"
    on_overlap: OnOverlap = "skip"
    on_crash: OnCrash = "rerun"
    retry: Retry = ONE_ATTEMPT
    max_concurrency: int | None = None
    limit: str | None = None
    keep_completed: int | None = None
    keep_finished: int | None = None
    """How long its firings are kept. None leaves that to the app."""
    keep_result: bool = False
    keep_logs: bool = False
    inputs: tuple[tuple[str, str], ...] = ()
    """Each input's name and expression."""
    run_as_sudo: bool = False
    enabled: bool = True
    systems: tuple[str, ...] = ()
    doc: str = ""
    position: Position | None = None
    """Where it is declared. This and the rest are no part of the definition."""
    formerly: tuple[str, ...] = ()
    defined_as: str | None = None
    """The name in a stored revision's definition, if the schedule has another by now."""

    @property
    def scope(self) -> str:
        return "global" if self.group is None else f"per_{self.target_kind}"

    @property
    def target_kind(self) -> str:
        """What to call one of its targets: "tenant", "object", or just "target"."""
        return (self.group or "target").partition(":")[0]

    @property
    def is_per_recurrence(self) -> bool:
        return self.group == RECURRENCES

    @property
    def fans_out(self) -> bool:
        """Whether its targets share each occurrence, as recurrences do not."""
        return self.group is not None and not self.is_per_recurrence

    @property
    def follows_targets(self) -> bool:
        return self.tz == TARGET_ZONE

    @property
    def is_hosted(self) -> bool:
        """Whether a host runs it, for which firings are claimed ahead whatever `on_crash` says."""
        return self.work.kind == "lua"

    @property
    def spread(self) -> Stagger:
        return Stagger(self.stagger, stable_hash(self.defined_as or self.name))

    def known_as(self, name: str) -> Self:
        """This revision after a rename. Each target keeps its place in the stagger."""
        if name == self.name:
            return self
        return msgspec.structs.replace(self, name=name, defined_as=self.defined_as or self.name)

    def target_named(self, given: object) -> str:
        """A target's id as stored. Numbered targets may be written 12 or #12."""
        id = target_id(given)
        return id.removeprefix("#") if self.scatter else id

    def zone_for(self, target_zone: str | None) -> Zone:
        """The zone in which the cadence is read, for a target in `target_zone`."""
        return load_zone((target_zone or "UTC") if self.follows_targets else self.tz)

    def has_ended(self, now: int) -> bool:
        """Whether its cadence had instants, and has none left in any zone."""
        rule, zone = self.rule, self.zone_for(_LAST_ZONE_ON_EARTH)
        is_spent = rule.after(now, zone) is None and rule.known_through is None
        return is_spent and rule.before(now + 1, zone) is not None

    def due_at(self, instant: int, target: str | None) -> int:
        if self.scatter:
            return instant + self.scatter.offset(instant, target)
        if not self.stagger:
            return instant
        return instant + self.spread.offset_of(stable_hash(target or ""))

    def definition(self) -> str:
        """The JSON that is stored for each revision.

        Defaults are left out, so that a field added later does not revise every schedule.
        """
        data = {
            field: value
            for field, default in _DEFAULTS
            if (value := getattr(self, field)) != default
        }
        if "retry" in data:
            retry = self.retry
            delays = parse_duration(retry.delay), parse_duration(retry.max_delay)
            data["retry"] = (retry.max_attempts, retry.backoff, *delays, retry.on_failure)
        data |= {"name": self.name, "rule": self.rule.to_data(), "work": self.work}
        return msgspec.json.encode(data, order="sorted").decode()

    @classmethod
    def from_definition(cls, definition: str) -> Self:
        stored: dict[str, Any] = msgspec.json.decode(definition)
        data = {field: stored[field] for field, _ in _DEFAULTS if field in stored}
        if "retry" in data:
            attempts, backoff, delay, max_delay, on_failure = data["retry"]
            data["retry"] = Retry(attempts, backoff, f"{delay}us", f"{max_delay}us", on_failure)
        if "scatter" in data:
            data["scatter"] = Scatter(*data["scatter"])
        data["inputs"] = tuple(map(tuple, data.get("inputs", ())))
        data["systems"] = tuple(data.get("systems", ()))
        rule = rule_from_data(stored["rule"])
        return cls(name=stored["name"], rule=rule, work=WorkName(*stored["work"]), **data)


_DEFAULTS = [
    (field.name, field.default)
    for field in msgspec.structs.fields(Schedule)
    if not field.required and field.name not in ("position", "formerly", "defined_as")
]


def revision_of(definition: str) -> int:
    """A definition's number, which every runner works out alike without asking the database."""
    return int.from_bytes(blake2b(definition.encode(), digest_size=8).digest()) >> 1
