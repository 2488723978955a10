"""The fields of Quartz, and those of AWS, which lack the seconds. Both count Sunday as 1."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from duetime.cadence.cron.fields import WEEKDAY, Field, WeekdayField, read_numbers
from duetime.cadence.days import LAST
from duetime.cadence.words import SHORT_WEEKDAYS, runs, shown
from duetime.errors import DefinitionError
from duetime.plurals import counted

YEAR = Field("year", 1970, 2199)
_WEEKDAY = Field("weekday", 1, 7, {name: number + 1 for name, number in WEEKDAY.names.items()})


class Quartz(NamedTuple):
    """Respelt, so that all but the year and a day such as L-3 mean the same in our cron."""

    second: str
    minute: str
    hour: str
    day: str
    month: str
    weekday: str
    year: str

    @property
    def cron(self) -> str:
        """Without the year."""
        return cron_text(self[:6])

    @property
    def text(self) -> str:
        """Quartz's own spelling."""
        blank = {"weekday": "?"} if self.weekday == "*" else {"day": "?"}
        return " ".join(self._replace(**blank))

    @property
    def years(self) -> tuple[int, ...]:
        """Empty for every year."""
        return () if self.year == "*" else read_numbers(YEAR, self.year)

    @property
    def counts_back(self) -> bool:
        return "l-" in self.day.lower()


def read_aws(texts: Sequence[str]) -> Quartz:
    if len(texts) != 6:
        raise DefinitionError(
            f"AWS's cron(...) has 6 fields, but this has {counted(len(texts), 'field')}",
            "Give minute, hour, day of month, month, weekday and year, as in cron(0 9 * * ? *).",
        )
    return read_quartz(["0", *texts])


def read_quartz(texts: Sequence[str]) -> Quartz:
    """Seven fields. The caller's own reading checks those that are not respelt."""
    # A step may leave out its star.
    given = Quartz(*(re.sub(r"(?<![^,])/", "*/", text) for text in texts))
    if (given.day == "?") == (given.weekday == "?") or "".join(given).count("?") > 1:
        raise DefinitionError(
            "AWS and Quartz need one ?, for either the day of the month or the weekday",
            "Put ? in the one that does not matter, and * in other fields for every value.",
        )
    for first, last in re.findall(r"([0-9]{4})-([0-9]{4})", given.year):
        if first > last:
            raise YEAR.error(f"{first}-{last}", "runs backwards", f"Write {last}-{first}.")
    read_numbers(YEAR, given.year.lower())
    if given.day == "?":
        return given._replace(day="*", weekday=weekday_names(read_weekdays(given.weekday)))
    return given._replace(weekday="*")


def read_weekdays(text: str) -> WeekdayField:
    weekdays, nth = set(), set()
    for item in text.lower().split(","):
        if item == "l":
            weekdays.add(_from_monday(_WEEKDAY.high))
        elif counting := re.fullmatch(r"(.+)(?:l|#(.*))", item):
            if counting[2] not in (None, "1", "2", "3", "4", "5"):
                raise _WEEKDAY.error(item, "needs 1 to 5 after the #", "MON#2 is a second Monday.")
            nth.add((_from_monday(_number(counting[1])), int(counting[2] or LAST)))
        else:
            _number(re.split("[-/]", item)[0].replace("*", "1"))
            weekdays.update(map(_from_monday, _WEEKDAY.expand(item)))
    return WeekdayField(frozenset(weekdays), frozenset(nth))


def weekday_names(field: WeekdayField) -> str:
    """A spelling that does not depend on how the days are numbered."""
    if len(field.weekdays) == 7:
        return "*"
    names = [day.upper() for day in SHORT_WEEKDAYS]
    nth = (names[day] + ("L" if n == LAST else f"#{n}") for day, n in sorted(field.nth))
    # Quartz's week ends on Saturday, so no range runs on to Sunday.
    week = runs(((day + 1) % 7 for day in field.weekdays), lambda number: names[number - 1])
    return ",".join([*week, *nth]).replace(" to ", "-")


def cron_text(texts: Iterable[str]) -> str:
    """Six fields, or five where those say as much."""
    second, *rest = texts
    return " ".join(rest if second in ("0", "00") else [second, *rest])


def _number(text: str) -> int:
    if text == "0":
        raise DefinitionError(
            f"{shown(text)} is not a weekday to AWS or Quartz, which count from 1 for Sunday",
            "Write names, as in SUN or MON-FRI.",
        )
    return _WEEKDAY.number(text)


def _from_monday(number: int) -> int:
    return (number - 2) % 7
