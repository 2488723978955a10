"""The wall times of one RRULE. A search goes straight to its year, however old the rule is."""

from bisect import bisect_left, bisect_right
from calendar import isleap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import gcd

from duetime.cadence.days import SECONDS_A_DAY, month_of, new_year, weekday_of
from duetime.cadence.rrule.days import (
    DayChoice,
    Year,
    days_apart,
    every_pick,
    members,
    year_of,
)
from duetime.cadence.rrule.defaults import completed
from duetime.cadence.rrule.parts import Frequency, Parts
from duetime.cadence.rrule.times import (
    TimeChoice,
    slots,
    times_of_day,
    within_slot,
)
from duetime.durations import DAY, SECOND
from duetime.times import EARLIEST, LATEST

_SLOT_LENGTHS = {Frequency.SECONDLY: 1, Frequency.MINUTELY: 60, Frequency.HOURLY: 3600}


class Expansion:
    """An UNTIL in UTC is left to the caller, who knows the zone."""

    def __init__(self, parts: Parts, start: int | None) -> None:
        parts = completed(parts, start)
        self._frequency, self._interval = parts.frequency, parts.interval
        # Up to DAILY, INTERVAL and BYSETPOS work on the slots of a day. Beyond, they work on days.
        by_slot = parts.frequency <= Frequency.DAILY
        self._times = TimeChoice(
            _SLOT_LENGTHS.get(parts.frequency, SECONDS_A_DAY),
            parts.hours,
            parts.minutes,
            parts.seconds,
            parts.positions if by_slot else (),
        )
        positions = () if by_slot else parts.positions
        self._days = DayChoice(
            max(parts.frequency, Frequency.DAILY),
            parts.week_start,
            parts.weekdays,
            parts.months,
            parts.weeks,
            parts.year_days,
            parts.month_days,
            positions,
            len(within_slot(self._times)) if positions else 1,
        )
        self._step = parts.interval if by_slot else 1
        self._first_slot = (start or 0) // SECOND // self._times.slot
        self._first_month = month_of((start or 0) // DAY)
        self._cycle_length, self._cycle = self._cycle_of_days()

        self.first = EARLIEST - DAY if start is None else max(start, EARLIEST - DAY)
        self.last = LATEST + DAY
        if parts.repeats:
            self.last = self._nth(parts.repeats)
        elif parts.until and parts.until.kind != "instant":
            whole_day = DAY - 1 if parts.until.kind == "day" else 0
            self.last = min(parts.until.micros + whole_day, self.last)

    def earliest(self, low: int, high: int) -> int | None:
        """The first wall time from `low` to `high`."""
        low, high = max(low, self.first), min(high, self.last)
        for midnight, times in self._forwards(low, high):
            index = bisect_left(times, -((midnight - low) // SECOND))
            if index < len(times):
                wall = midnight + times[index] * SECOND
                return wall if wall <= high else None
        return None

    def latest(self, low: int, high: int) -> int | None:
        """The last wall time from `low` to `high`."""
        low, high = max(low, self.first), min(high, self.last)
        for midnight, times in self._backwards(low, high):
            if index := bisect_right(times, (high - midnight) // SECOND):
                wall = midnight + times[index - 1] * SECOND
                return wall if wall >= low else None
        return None

    def count(self, low: int, high: int) -> int:
        low, high = max(low, self.first), min(high, self.last)
        return sum(
            bisect_right(times, (high - midnight) // SECOND)
            - bisect_left(times, -((midnight - low) // SECOND))
            for midnight, times in self._forwards(low, high)
        )

    def shortest_gap(self) -> int | None:
        """A floor for the distance between wall times. None for fewer than two."""
        first = self.earliest(self.first, self.last)
        if first is None or self.earliest(first + 1, self.last) is None:
            return None
        within = within_slot(self._times)
        lists: list[Sequence[int]] = [within]
        if self._days.positions:
            lists = [[within[index] for index in kept] for kept in every_pick(self._days)]
        gaps = [later - earlier for times in lists for earlier, later in pairwise(times)]
        width = max(times[-1] for times in lists) - min(times[0] for times in lists)
        return min([*gaps, self._slots_apart() * self._times.slot - width]) * SECOND

    def _slots_apart(self) -> int:
        reached = _slots_reached(self._times, self._first_slot, self._step)
        days = days_apart(self._days, self._interval // self._step)
        overnight = days * self._times.slots_a_day - (reached[-1] - reached[0])
        least = min([overnight, *(later - earlier for earlier, later in pairwise(reached))])
        return least + -least % self._step  # Slots are a whole number of steps apart.

    def _nth(self, number: int) -> int:
        for midnight, times in self._forwards(self.first, self.last):
            passed = bisect_left(times, (self.first - midnight) // SECOND)
            if passed + number <= len(times):
                return min(midnight + times[passed + number - 1] * SECOND, self.last)
            number -= len(times) - passed
        return self.last

    def _forwards(self, low: int, high: int) -> Iterator[tuple[int, Sequence[int]]]:
        """The midnight and the times of each day that has some, from `low`'s to `high`'s."""
        year = month_of(low // DAY) // 12
        while low <= high and (first := new_year(year)) * DAY <= high:
            days, picks = self._year(year)
            skipped = max(low // DAY - first, 0)
            for day in members(days >> skipped << skipped):
                if (first + day) * DAY > high:
                    return
                yield (first + day) * DAY, self._times_on(first + day, picks.get(day))
            year += 1

    def _backwards(self, low: int, high: int) -> Iterator[tuple[int, Sequence[int]]]:
        year = month_of(high // DAY) // 12
        while low <= high:
            first, (days, picks) = new_year(year), self._year(year)
            days &= (2 << (high // DAY - first)) - 1
            while days:
                day = days.bit_length() - 1
                yield (first + day) * DAY, self._times_on(first + day, picks.get(day))
                days ^= 1 << day
            year, high = year - 1, first * DAY - 1

    def _times_on(self, day: int, picked: tuple[int, ...] | None) -> Sequence[int]:
        slot = (self._first_slot - day * self._times.slots_a_day) % self._step
        times = times_of_day(self._times, slot, self._step)
        return [times[index] for index in picked] if picked else times

    def _year(self, year: int) -> Year:
        """With only the days that INTERVAL reaches."""
        first, (days, picks) = new_year(year), year_of(self._days, year)
        days &= self._cycle >> (first % self._cycle_length)
        if self._frequency == Frequency.MONTHLY and self._interval > 1:
            month = (self._first_month - year * 12) % self._interval
            days &= _months(range(month, 12, self._interval), isleap(year))
        elif self._frequency == Frequency.YEARLY:
            days = 0 if (year - self._first_month // 12) % self._interval else days
        return Year(days, picks)

    def _cycle_of_days(self) -> tuple[int, int]:
        """The days that INTERVAL reaches repeat, up to WEEKLY: after how many, and a bit for each.

        The bits run on for a year past the cycle's end, so any year is one shift away.
        """
        if not within_slot(self._times):
            return 1, 0
        if self._frequency == Frequency.WEEKLY:
            length = 7 * self._interval
            week = self._first_slot - (weekday_of(self._first_slot) - self._days.week_start) % 7
            days = {(week + day) % length for day in range(7)}
        else:
            # A slot is reached on the days where day * slots_a_day + slot = first_slot (mod step).
            shared = gcd(self._step, self._times.slots_a_day)
            length = self._step // shared
            inverse = pow(self._times.slots_a_day // shared, -1, length)
            reached = _slots_reached(self._times, self._first_slot, self._step)
            days = {(self._first_slot - slot) // shared * inverse % length for slot in reached}
        digits = bytearray(b"0") * length
        for day in days:
            digits[day] = ord("1")
        return length, int((digits * (366 // length + 2))[: length + 366][::-1], 2)


def _slots_reached(times: TimeChoice, first_slot: int, step: int) -> list[int]:
    """The chosen slots that the step lands on, on one day or another."""
    shared = gcd(step, times.slots_a_day)
    return slots(times, first_slot % shared, shared)


@lru_cache(maxsize=256)
def _months(months: range, is_leap: bool) -> int:
    """A bit for each day of those months, of which January is 0."""
    first = new_year(2000 if is_leap else 2001)
    return sum(1 << day for day in range(365 + is_leap) if month_of(first + day) % 12 in months)
