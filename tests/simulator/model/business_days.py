"""On which date an occurrence fires, as the holidays change. Days count from 1970-01-01."""

from datetime import date, timedelta
from typing import NamedTuple

from tests.simulator.model.history import MINUTE

HOUR = 60 * MINUTE
DAY = 24 * HOUR

UTC_OFFSETS = {"UTC": 0, "Asia/Tokyo": 9 * HOUR}
DUE_AT = {zone: 9 * HOUR - offset for zone, offset in UTC_OFFSETS.items()}
"""By zone, how far into the UTC day it is 09:00, which is when every cadence fires."""


def date_of(day):
    return date(1970, 1, 1) + timedelta(day)


def week_of(day):
    """Monday to Friday."""
    monday = day - date_of(day).weekday()
    return range(monday, monday + 5)


class Counted(NamedTuple):
    """One business day of each week. Its occurrences are named by their Mondays."""

    number: int
    """-1 is the last."""

    def names(self, day):
        return date_of(day).weekday() == 0

    def landing(self, day, closed):
        days = [each for each in week_of(day) if each not in closed]
        return days[-1] if self.number == -1 else days[: self.number][-1]


class Moved(NamedTuple):
    """Some days of the week, under an `on_holiday` policy."""

    weekdays: tuple[int, ...]
    """Monday is 1."""
    policy: str

    def names(self, day):
        return date_of(day).isoweekday() in self.weekdays

    def landing(self, day, closed):
        near = [d for d in range(day - 14, day + 14) if d in week_of(d) and d not in closed]
        previous, next = max(d for d in near if d <= day), min(d for d in near if d >= day)
        return {
            "skip": day if day in near else None,
            "next": next,
            "previous": previous,
            "next_in_month": next if date_of(next).month == date_of(day).month else previous,
        }[self.policy]


class Fate(NamedTuple):
    instant: int | None
    """None if it is skipped."""
    changes: list[tuple[str, str]]
    """For each that moved it: what happened to a holiday, and when that fell."""


def fate(cadence, day, zone, calendars):
    """The manual's table. `calendars` has the time that each took hold, and its closed days."""

    def instant_by(closed):
        landing = cadence.landing(day, closed)
        return None if landing is None else landing * DAY + DUE_AT[zone]

    (_, before), changes = calendars[0], []
    old = instant_by(before)
    for at, closed in calendars[1:]:
        new = instant_by(closed)
        if old and new and new != instant_by(before) and new != old:
            when = ("before", "between", "after")[(old <= at) + (new <= at)]
            if closed > before or closed < before:
                changes.append(("added" if closed > before else "removed", when))
        if (old is None or old > at) and (new is None or new > at):
            old = new
        before = closed
    return Fate(old, changes)
