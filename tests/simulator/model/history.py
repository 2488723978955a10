"""All that the model is told: what was declared, what happened, and what the database holds."""

from collections import Counter
from typing import NamedTuple

SECOND = 1_000_000
MINUTE = 60 * SECOND

OFFSETS = {
    "Asia/Kolkata": 330 * MINUTE,
    "Asia/Kathmandu": 345 * MINUTE,
    "Asia/Dhaka": 360 * MINUTE,
}
"""The tenants' zones. They are close, so that a move jumps over only a few occurrences."""

WALL_GRID = 4 * MINUTE
"""Fixed times are multiples of this. No two zones then share an instant, so one tells its zone."""

RECURRING = "report"
"""The schedule that has recurrences."""


class Spec(NamedTuple):
    """A schedule, as one release declares it."""

    name: str
    period: int
    fixed_time: bool
    """Whether the period is counted on the wall clock, and not from the epoch."""
    per_tenant: bool
    follows_tenant: bool
    stagger: int
    grace: int
    on_misfire: str
    on_overlap: str
    on_crash: str
    max_attempts: int
    transactional: bool
    suffix: str = ""
    """What a rename has added to its name. The model knows it by its first name throughout."""
    after: str | None = None
    after_outcome: str = "completed"
    is_limited: bool = False

    @property
    def declared_as(self):
        return self.name + self.suffix


class Cadence(NamedTuple):
    period: int
    fixed_time: bool


class Draft(NamedTuple):
    """A recurrence, as it is put."""

    cadence: Cadence
    zone: str
    number: int
    """Its input."""
    owner: str | None

    @property
    def offset(self):
        """What to add to an instant to get the name of its occurrence."""
        return OFFSETS[self.zone] if self.cadence.fixed_time else 0


class WorkLog(NamedTuple):
    """What the work itself saw, by firing id. No failover forgets this."""

    returned: set[str]
    failures: Counter[str]
    verdicts: set[tuple[str, str]]
    """With "Fail" or "Skip"."""
    given: set[tuple[str, int]]
    """With the input."""


class ClockLog(NamedTuple):
    """No failover forgets this either."""

    now: int
    steps_back: list[tuple[int, int]]
    """To when, and from when."""


# Events. Each is a commit, and a failover forgets those that it loses.


class RunnerWrote(NamedTuple):
    at: int


class Deployed(NamedTuple):
    at: int
    in_force: dict[str, Spec]


class Paused(NamedTuple):
    at: int
    schedule: str


class Resumed(NamedTuple):
    at: int
    schedule: str
    catch_up: bool


class Placed(NamedTuple):
    """A tenant was added or moved, when these were the newest rows."""

    at: int
    tenant: str
    zone: str
    last_firing: int
    last_entry: int
    under_way: tuple[tuple[str, str, int], ...]
    """The schedule, zone and instant of each fan-out that had begun, which it may yet join."""


class Removal(NamedTuple):
    """Of a recurrence, an owner's recurrences or a tenant, when these were the newest rows."""

    at: int
    whose: str
    """A key, or an owner. A tenant is "tenant:ID"."""
    last_firing: int
    last_entry: int
    pending: list["Firing"]
    """The firings of recurrences that were waiting just afterwards."""


class Put(NamedTuple):
    at: int
    drafts: dict[str, Draft]


class RecurrencePaused(NamedTuple):
    at: int
    key: str


class RecurrenceResumed(NamedTuple):
    at: int
    key: str
    catch_up: bool


class Requested(NamedTuple):
    """A commit of a fire by hand or a backfill, for one recurrence."""

    at: int
    key: str
    drafts: tuple[Draft, ...]
    """What the recurrence was at each commit of that call."""


class Attended(NamedTuple):
    """A runner looked for recurrences to plan, whether or not it had room for their firings."""

    at: int


class TimerSet(NamedTuple):
    at: int
    number: int
    key: str | None
    unfinished: list["Firing"]
    """The timers that were pending or running just afterwards."""


class CancelAsked(NamedTuple):
    at: int
    firing: str


# Rows.


class Firing(NamedTuple):
    seq: int
    id: str
    queue: str
    target: str
    status: str
    instant: int
    created_at: int
    crashes: int
    key: str | None
    input: str | None
    by_hand: bool
    """Or by a backfill."""


class Drop(NamedTuple):
    """A ledger entry for a range of instants."""

    seq: int
    schedule: str
    first: int
    last: int
    recorded_at: int
    reason: str
    zone: str | None
    total: int | None
    ids: list[str] | None = None
    places: list[int] | None = None
    moved_from: str | None = None


class Records(NamedTuple):
    firings: list[Firing]
    drops: list[Drop]
    effects: list[str]
    """A firing's id, for each row that work wrote in `fire.transaction()`."""
