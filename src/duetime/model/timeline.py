"""A schedule's past: which revision was in force when, and when it was paused."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from duetime.model.schedule import Schedule

_FIRST_ZONE_ON_EARTH = "Etc/GMT-14"


class Term(NamedTuple):
    """A revision governs the instants after `since`, up to and including the next term's."""

    since: int
    revision: int | None
    schedule: Schedule | None
    """None while retired."""


def carried_over(terms: Iterable[Term]) -> list[Term]:
    """With each cadence knowing its earlier holidays, so that an occurrence fires once."""
    carried: list[Term] = []
    for term in terms:
        earlier, schedule = carried[-1].schedule if carried else None, term.schedule
        if earlier and schedule and schedule.rule.has_business_days:
            # Targets may move, so all their zones change over at one wall time: the latest so far.
            zone = earlier.rule.own_zone or earlier.zone_for(_FIRST_ZONE_ON_EARTH)
            if rule := schedule.rule.taking_over(earlier.rule, zone.reached(term.since)):
                term = term._replace(schedule=replace(schedule, rule=rule))
        carried.append(term)
    return carried


class Pause(NamedTuple):
    began: int
    ended: int
    replayed: bool


class Stretch(NamedTuple):
    """The time after `after`, up to and including `through`, under one revision."""

    after: int
    through: int
    revision: int
    schedule: Schedule
    replayed: bool


class Timeline(NamedTuple):
    terms: Sequence[Term]
    pauses: Sequence[Pause] = ()

    def terms_within(self, after: int, through: int) -> Iterator[Stretch]:
        """That time divided among the revisions, whether or not they were switched on."""
        ends = [term.since for term in self.terms[1:]] + [through]
        for (since, revision, schedule), end in zip(self.terms, ends, strict=False):
            start, stop = max(after, since), min(through, end)
            if revision is not None and schedule is not None and start < stop:
                yield Stretch(start, stop, revision, schedule, False)

    def stretches(self, after: int, through: int) -> Iterator[Stretch]:
        """The parts of that time in which instants are owed, oldest first."""
        for term in self.terms_within(after, through):
            if term.schedule.enabled:
                for start, stop, replayed in self._unpaused(term.after, term.through):
                    if start < stop:
                        yield Stretch(start, stop, term.revision, term.schedule, replayed)

    def jumping(self, at: int, through: int) -> "Timeline":
        """For a target whose clock leapt from `at` to `through`: nothing changed on the way."""
        pauses = [
            p if p.ended < at else p._replace(ended=through if p.replayed else at)
            for p in self.pauses
            if p.began < at
        ]
        return Timeline([term for term in self.terms if term.since < at], pauses)

    def dropped_in_one_pause(self, first: int, last: int) -> bool:
        return any(p.began < first and last <= p.ended and not p.replayed for p in self.pauses)

    def _unpaused(self, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
        for pause in self.pauses:
            if pause.began < end and start < pause.ended:
                yield start, pause.began, False
                if pause.replayed:
                    yield max(start, pause.began), min(end, pause.ended), True
                start = pause.ended
        yield start, end, False
