"""Which occurrences came due, worked out from the events alone.

An occurrence is named by its time: on the wall clock for a fixed-time cadence, and otherwise in
UTC. A clock can pass one more than once, after a step back or a move west, and each pass may find
another release in force, or a pause.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tests.simulator.model.history import (
    OFFSETS,
    SECOND,
    Deployed,
    Paused,
    Placed,
    Removal,
    Resumed,
    RunnerWrote,
    Spec,
)

_SHORTEST_OUTAGE = 10 * SECOND


@dataclass
class Pause:
    began: int
    replayed: bool = False
    has_ended: bool = False


class Span(NamedTuple):
    """A time in which the clock ran forward, and nothing else changed."""

    after: int
    through: int
    in_force: dict[str, Spec]
    pauses: dict[str, Pause]
    stays: dict[str, Placed]
    """By tenant, the event that put it in its zone."""


class Pass(NamedTuple):
    """One time that a target's clock reached an occurrence."""

    due: int
    spec: Spec
    pause: Pause | None
    stay: Placed | None
    jumped: bool

    @property
    def is_dropped_by_pause(self):
        """A clock that is set back during a pause can pass instants from before it began."""
        return bool(self.pause) and not self.pause.replayed and self.due > self.pause.began


class Occurrences(NamedTuple):
    passes: dict[int, list[Pass]]
    owed: set[int]
    """Those that were in the cadence at every pass. The rest may have a record, or none."""
    unsure: list[range]
    """What came due in a time that the clock went through twice.

    The database has one history of that time, which may mix the releases and pauses of both.
    """


class Past:
    def __init__(self, events):
        self.spans = list(_spans(events))
        self.outages = list(_outages(events))
        self.relived = [(b.at, a.at) for a, b in pairwise(events) if b.at < a.at]
        self.first_seen = next(event.at for event in events if type(event) is Deployed)
        self.removed = {e.whose.removeprefix("tenant:") for e in events if type(e) is Removal}
        self.stays = defaultdict(list)
        for span in self.spans:
            for tenant, stay in span.stays.items():
                if stay not in self.stays[tenant][-1:]:
                    self.stays[tenant].append(stay)

    def occurrences(self, schedule, tenant, *, always_in=None):
        """`always_in` supposes that the tenant had been in that zone from the start."""
        passes, owed, swept, unsure = defaultdict(list), set(), [], []
        since = max(self.first_seen, self.stays[tenant][0].at if tenant else 0)
        previous = previous_stay = None
        for span in self.spans:
            spec, stay = span.in_force.get(schedule), span.stays.get(tenant)
            if not spec or (tenant and not stay and not always_in):
                continue
            offset = offset_of(spec, always_in or (stay and stay.zone))
            previous = offset if previous is None else previous
            # A move east jumps over some wall times, which come due at once.
            behind = min(previous, offset)
            after, through = span.after + behind, span.through + offset
            for time in range(after - after % spec.period + spec.period, through + 1, spec.period):
                jumped = time <= span.after + offset
                due = span.after if jumped else time - offset
                passes[time].append(Pass(due, spec, span.pauses.get(schedule), stay, jumped))
                # A clock that is set back to before a move finds those instants planned already.
                home, shift = (previous_stay, previous) if jumped else (stay, offset)
                if due > since and not (shift and home and time - shift < home.at):
                    owed.add(time)
            swept.append((after, through, spec.period))
            for start, end in self.relived:
                first = after if start <= span.after else start + offset
                if span.after <= end:
                    unsure.append(range(first, min(through, end + offset) + 1))
            previous, previous_stay = offset, stay
        # A clock that is set back can reach an occurrence before the target was added.
        owed -= {time for time in owed if passes[time][-1].due <= since}
        for after, through, period in swept:
            owed -= {time for time in owed if after < time <= through and time % period}
        return Occurrences(dict(passes), set() if tenant in self.removed else owed, unsure)


def offset_of(spec, zone):
    """What to add to an instant to get the name of its occurrence."""
    return OFFSETS[zone] if spec.fixed_time and spec.follows_tenant else 0


def _spans(events):
    in_force, pauses, stays = {}, {}, {}
    after = now = events[0].at
    for event in events:
        if event.at < now:
            yield Span(after, now, in_force, pauses, stays)
            after = event.at
        now = event.at
        if type(event) in (Deployed, Paused, Resumed, Placed):
            yield Span(after, now, in_force, pauses, stays)
            after = now
        match event:
            case Deployed():
                in_force = event.in_force
            case Paused() if not pauses.get(event.schedule):
                pauses = pauses | {event.schedule: Pause(now)}
            case Resumed() if pause := pauses.get(event.schedule):
                pause.replayed, pause.has_ended = event.catch_up, True
                pauses = pauses | {event.schedule: None}
            case Placed() if event.tenant not in stays or stays[event.tenant].zone != event.zone:
                stays = stays | {event.tenant: event}
    yield Span(after, now, in_force, pauses, stays)


def _outages(events):
    """The times that the clock passed with no runner writing, and never came back to."""
    times = [event.at for event in events if type(event) is RunnerWrote]
    earliest_from = times.copy()
    for index in reversed(range(len(times) - 1)):
        earliest_from[index] = min(times[index], earliest_from[index + 1])
    latest = times[0]
    for time, end in zip(times, earliest_from, strict=True):
        if end - latest > _SHORTEST_OUTAGE:
            yield latest, end
        latest = max(latest, time)
