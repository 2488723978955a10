"""What the model is told of a run with followers and limits: each change to each firing."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.simulator.model.firings import UNFINISHED
from tests.simulator.model.history import SECOND, Deployed, Paused, Placed, Removal, Resumed

RATE_PERIOD = 15 * SECOND


class Limit(NamedTuple):
    starts: int | None
    """In each `RATE_PERIOD`."""
    at_once: int | None


class Row(NamedTuple):
    """A firing, as one commit left it."""

    seq: int
    id: str
    queue: str
    target: str
    status: str
    instant: int
    created_at: int
    by_hand: bool
    """Or by a backfill."""
    token: int | None
    runner: int | None
    cancelled_by: str | None

    @property
    def occurrence(self):
        return occurrence_in(self.id)

    @property
    def claim(self):
        return (self.id, self.token) if self.status == "running" else None

    @property
    def has_ended(self):
        return self.status not in UNFINISHED


class Changed(NamedTuple):
    """A commit that made or changed these firings. A client's own event comes just before."""

    at: int
    rows: list[Row]
    last_entry: int
    runners: set[int]
    """Those that were enrolled."""
    limits: set[Limit]
    """As declared by whoever committed, and by each runner whose lease had not passed."""


class BackfilledAll(NamedTuple):
    """A backfill of these instants, for every target."""

    at: int
    schedule: str
    first: int
    last: int


class Asked(NamedTuple):
    """A commit of any other request."""

    at: int


class Sightings(NamedTuple):
    """What the work saw, by claim: a firing's id and a token. No failover forgets this."""

    upstream: dict[tuple[str, int], Counter[str]]
    side_by_side: list[tuple[tuple[str, int], tuple[str, int]]]
    """Of one target, under `replace`."""


class Replay:
    """Goes through the events. Its attributes say how things stood after the latest."""

    def __init__(self, events):
        self._events = events
        self.step = 0
        self.time_passed = 0
        """By the database's clock, leaving out its steps back."""
        self.rows = {}
        self._by_occurrence = defaultdict(dict)
        self.zones, self.placed_at = {}, {}
        """By tenant, its zone and the step that put it there."""
        self.added_at = {}
        """By tenant, the time."""
        self.in_force_from = {}
        self.backfills = []
        """Each such event, with the zones that then had tenants."""
        self._paused_at = {}
        self.dropping_since = {}
        """When the pause began, of a schedule that was just resumed without catching up."""

    def changes(self):
        """Yields the commit, and a firing before and after it. A new one was None."""
        now = self._events[0].at
        for event in self._events:
            self.step += 1
            self.time_passed, now = self.time_passed + max(0, event.at - now), event.at
            if type(event) is Changed:
                before = [self.rows.get(row.seq) for row in event.rows]
                for row in event.rows:
                    self.rows[row.seq] = row
                    self._by_occurrence[row.queue, row.occurrence][row.seq] = row
                for old, new in zip(before, event.rows, strict=True):
                    yield event, old, new
            self._note(event)

    def of(self, schedule, occurrence, target=None):
        rows = self._by_occurrence.get((schedule, occurrence), {}).values()
        return [row for row in rows if target in (None, row.target)]

    def occurrences(self, schedule):
        return sorted(each for name, each in self._by_occurrence if name == schedule)

    def _note(self, event):
        self.dropping_since = {}
        match event:
            case Placed() if self.zones.get(event.tenant) != event.zone:
                self.zones[event.tenant], self.placed_at[event.tenant] = event.zone, self.step
                self.added_at.setdefault(event.tenant, event.at)
            case Removal():
                self.zones.pop(event.whose.removeprefix("tenant:"), None)
            case Deployed():
                self.in_force_from = dict.fromkeys(event.in_force, self.step) | self.in_force_from
            case BackfilledAll():
                self.backfills.append((event, set(self.zones.values())))
            case Paused():
                self._paused_at.setdefault(event.schedule, event.at)
            case Resumed() if began := self._paused_at.pop(event.schedule, None):
                self.dropping_since = {} if event.catch_up else {event.schedule: began}


def occurrence_in(firing_id):
    """The part of an id that a follower's shares with its upstream's."""
    return firing_id.partition("@")[2].partition("/")[0]


def count(rows):
    return Counter(row.status for row in rows)


def is_claim(old, new):
    return bool(new.claim) and new.claim != (old and old.claim)
