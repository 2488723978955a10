"""A recurrence's versions, and the times in which each of them governs."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from heapq import merge
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from duetime.cadence import UTC_ZONE, Rule, Zone, build_rule, load_zone, split_cadence_text
from duetime.durations import DAY
from duetime.model.planning import instants
from duetime.times import EARLIEST, LATEST

LONGEST_MOVE = 2 * DAY
"""This long after an edit, earlier versions bear on no instant, unless it has holidays."""
_LONGEST_PERIOD = 400 * DAY
"""Likewise after a change of holidays."""
VERSIONS_KEPT = 50
"""For `why`, besides those that still bear on an instant."""
MOST_VERSIONS = 500

Unreadable = (ValueError, msgspec.DecodeError)
"""What reading a stored version may raise, as when a newer release wrote it."""


class Mode(IntEnum):
    """The numbers are stored."""

    ON = 0
    PAUSED = 1
    REPLAYED = 2
    """Paused then, and resumed since with catch-up."""
    REMOVED = 3


class Version(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """It governs the instants after `since`, up to and including the next version's."""

    since: int
    mode: Mode
    cadence: str
    zone: str
    owner: str | None
    input: str | None
    """A payload."""
    actor: str | None = None
    """Who paused or removed it."""

    holidays: str | None = None
    """`DaysOff`, as JSON."""
    dates: int | None = None
    """The number under which the published dates of those holidays are stored."""

    @property
    def rule(self) -> Rule:
        return read_rule(self.cadence, self.zone, self.holidays, self.dates)

    @property
    def timing(self) -> tuple[object, ...]:
        return self.mode, self.cadence, self.zone, self.holidays, self.dates

    def payload(self, previous_at: int | None) -> str:
        """What a firing keeps, so that no later edit changes it."""
        input = self.input and msgspec.Raw(self.input)
        kept: dict[str, Any] = {"previous_at": previous_at, "owner": self.owner, "input": input}
        return msgspec.json.encode(kept).decode()


class DaysOff(msgspec.Struct, frozen=True):
    holidays: dict[str, Any]
    """The arguments of `Holidays`."""
    on_holiday: str | None


STORED_DATES: dict[int, str] = {}
"""By number, which is a hash of them. The store adds those that the rows it reads refer to."""


@lru_cache(maxsize=4096)
def read_rule(
    cadence: str, zone: str, holidays: str | None = None, dates: int | None = None
) -> Rule:
    values = split_cadence_text(cadence)
    values.pop("tz", None)
    if holidays:
        from duetime.cadence.business.calendar import Calendar

        if dates is not None and dates not in STORED_DATES:
            raise ValueError("the dates of its holidays are not in the database")
        given, on_holiday = astuple(msgspec.json.decode(holidays, type=DaysOff))
        published = {} if dates is None else {"dates": STORED_DATES[dates]}
        values["holidays"] = Calendar.from_data(given | published)
        values |= {"on_holiday": on_holiday} if on_holiday else {}
    return build_rule(values, {}, load_zone(zone))


class Span(NamedTuple):
    """The time after `after`, through `through`, in which a version is read in `zone`."""

    after: int
    through: int
    zone: Zone
    rule: Rule | None
    """None if it cannot be read."""
    place: int
    """Of its version, counted back from the present one, which is -1."""

    def within(self, after: int, through: int) -> "Span":
        return self._replace(after=max(after, self.after), through=min(through, self.through))

    def instants(self) -> Iterator[int]:
        return instants(self.rule, self.zone, self.after, self.through) if self.rule else iter(())


def spans(versions: Sequence[Version], after: int = EARLIEST, through: int = LATEST) -> list[Span]:
    """Version by version. They overlap only after a move east."""
    found = (span.within(after, through) for span in _all_spans(versions))
    return [span for span in found if span.after < span.through]


def _all_spans(versions: Sequence[Version]) -> Iterator[Span]:
    """A change of zone neither repeats a wall time nor loses one.

    After a move west, the new zone starts from the latest wall time that any zone had reached. The
    wall times that a move east jumps over keep their instants in the old zone.
    """
    ends = [version.since for version in versions[1:]] + [LATEST]
    last: Span | None = None
    reached = EARLIEST  # The latest wall time so far, in any zone that this cadence has had.
    jumped: list[Span] = []  # What moves east have left to the zones before them.
    for place, (version, end) in enumerate(zip(versions, ends, strict=True), -len(versions)):
        own, since = _own_span(version, end, place), version.since
        if last:
            reached = max(((last.rule and last.rule.own_zone) or last.zone).reached(since), reached)
        carried = (
            own.rule.taking_over(last.rule, reached) if last and last.rule and own.rule else None
        )
        own = own._replace(rule=carried or own.rule)
        if last and carried and carried.fixed_time:
            if (ahead := own.zone.reached(since)) > reached:
                start, stop = last.zone.resolve(reached + 1) - 1, last.zone.resolve(ahead)
                jumped.append(last._replace(after=start, through=stop))
            own = own.within(own.zone.resolve(reached + 1) - 1, end)
        else:
            reached, jumped = EARLIEST, []
        if version.mode is Mode.REMOVED:
            last = None
        else:
            yield from (
                span.within(since, end)._replace(rule=carried, place=place) for span in jumped
            )
            yield (last := own)


def _own_span(version: Version, end: int, place: int) -> Span:
    try:
        return Span(version.since, end, load_zone(version.zone), version.rule, place)
    except Unreadable:
        return Span(version.since, end, UTC_ZONE, None, place)


def coming(versions: Sequence[Version], after: int) -> Iterator[int]:
    """The instants after that time, whether or not they are paused."""
    return merge(*(span.instants() for span in spans(versions, after)))


def paused_since(versions: Sequence[Version]) -> int | None:
    paused = list(takewhile(lambda version: version.mode is Mode.PAUSED, reversed(versions)))
    return paused[-1].since if paused else None


class History(NamedTuple):
    versions: list[Version]
    """Oldest first."""
    through: int
    """How far it has been planned."""
    unconfirmed: int = 0
    """How many of the newest versions no planner has seen. Their `since` is a lower bound."""

    def followed_by(self, version: Version) -> "History":
        """`version.since` is now. On a clock set back, it takes hold where planning stopped."""
        since = max(version.since, self.through)
        versions = _no_later_than(since, self.versions)
        if self.unconfirmed and (merged := _merged(versions, version, since)):
            return self._replace(versions=merged)
        versions.append(replace(version, since=since))
        return History(versions, self.through, self.unconfirmed + 1)._tidied()

    def _tidied(self) -> "History":
        """Without what no firing will need: spent inputs, and the oldest versions."""
        *past, present = self.versions
        owing = {span.place for span in spans(self.versions, self.through) if _may_fire(span)}
        owing.add(-1 - self.unconfirmed)  # It governs until the commit, which may be a while.
        kept: list[Version] = []
        unconfirmed = self.unconfirmed
        for place, each in enumerate(past, -len(self.versions)):
            if place in owing:
                kept.append(each)
            elif kept and kept[-1].timing == each.timing:
                unconfirmed -= place >= -self.unconfirmed
            else:
                kept.append(replace(each, input=None))
        kept.append(present)
        planned = sum(each.since <= self.through for each in kept[1 : len(kept) - unconfirmed])
        oldest = min(planned - VERSIONS_KEPT, _first_that_matters(kept, self.through))
        return History(
            kept[max(0, oldest, planned - MOST_VERSIONS // 2) :], self.through, unconfirmed
        )

    def replaying(self) -> "History":
        """With the present pause marked to be caught up."""
        began = paused_since(self.versions)
        assert began is not None
        versions = [
            replace(each, mode=Mode.REPLAYED)
            if each.mode is Mode.PAUSED and each.since >= began
            else each
            for each in self.versions
        ]
        return self._replace(versions=versions)

    def confirmed(self, unseen_at: int, now: int) -> "History":
        """An edit takes hold at its commit, which was later than a look that did not show it."""
        first, latest = len(self.versions) - self.unconfirmed, max(now, self.through)
        versions = self.versions[:first]
        versions += (replace(v, since=max(v.since, unseen_at)) for v in self.versions[first:])
        return History(_no_later_than(latest, versions), self.through)


def _may_fire(span: Span) -> bool:
    return span.rule is None or next(span.instants(), None) is not None


def _first_that_matters(versions: list[Version], through: int) -> int:
    """The oldest whose zone or holidays bear on instants after that time."""
    for index, (old, new) in enumerate(pairwise(versions)):
        has_moved = old.zone != new.zone and new.since > through - LONGEST_MOVE
        has_other_days = (old.holidays, old.dates) != (new.holidays, new.dates)
        if has_moved or (has_other_days and new.since > through - _LONGEST_PERIOD):
            return index
    return len(versions) - 1


def _merged(versions: list[Version], new: Version, now: int) -> list[Version] | None:
    """In place of the last, if that makes no difference. So edits do not pile up with no runner."""
    last = versions[-1]
    if (last.mode, last.zone) != (new.mode, new.zone):
        return None
    if last.cadence == new.cadence and (last.holidays, last.dates) != (new.holidays, new.dates):
        return None  # An occurrence may keep the date that the last one gave it.
    if last.cadence != new.cadence and any(each.zone != new.zone for each in versions):
        return None  # Whether a change of zone is a move depends on the cadences in between.
    merged = [*versions[:-1], replace(new, since=last.since)]
    meanwhile = [span for each in (versions, merged) for span in spans(each, last.since, now)]
    return None if any(any(span.instants()) for span in meanwhile) else merged


def _no_later_than(time: int, versions: list[Version]) -> list[Version]:
    """A clock that has since been set back may have dated some in the future."""
    return [replace(each, since=min(each.since, time)) for each in versions]
