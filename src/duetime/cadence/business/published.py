"""Reading a calendar out of the `holidays` package. Nothing else imports it."""

import threading
import warnings
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from itertools import groupby
from typing import Any

from duetime.cadence.business.dates import Dates, dates_of
from duetime.cadence.days import date_of, day_of, days_of_years, weekday_of
from duetime.cadence.words import listed, shown
from duetime.errors import DefinitionError, UsageError, closest, needs_extra

_FIRST_YEAR, _LAST_YEAR = 1970, 2100
_CATCHING_WARNINGS = threading.Lock()
"""Two threads at once would catch each other's, and leave the filters changed."""
_HOW = 'Give a country such as "US", a part of one such as "DE-BY", or an exchange such as "NYSE".'


def package_version() -> str:
    return str(_package().__version__)


@lru_cache(maxsize=512)
def published_dates(code: str) -> Dates:
    calendar = _calendar(code)
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True, action="always") as caught:
        years = _fill(calendar, caught)
        days = days_of_years(years[0], years[-1])
        weekends = _weekends(calendar, days)
    holidays = {day_of(each): name for each, name in calendar.items() if day_of(each) in days}
    workdays = [day for day in map(day_of, calendar.weekend_workdays) if day in days]
    return dates_of(code, (years[0], years[-1]), weekends, holidays, workdays)


def _package() -> Any:
    try:
        with needs_extra("holidays", "a calendar of holidays"):
            import holidays
    except UsageError as error:
        cause, _, fix = str(error).partition(".\n  ")
        raise DefinitionError(cause, fix) from None
    return holidays


def _calendar(code: str) -> Any:
    package, (place, _, part) = _package(), code.partition("-")
    entities = [*package.registry.COUNTRIES.values(), *package.registry.FINANCIAL.values()]
    codes = {code: code for _, *codes in entities for code in codes}
    if place not in codes:
        known = codes | {name.upper(): code for name, code, *_ in entities}
        near = get_close_matches(place.replace(" ", ""), known, cutoff=0.7)
        meant = dict.fromkeys(known[each] for each in near)
        hint = f"Did you mean {listed(meant, 'or')}?" if meant else _HOW
        raise DefinitionError(f"there are no holidays for {shown(code)}", hint)
    whole = getattr(package, place)()
    # Left to itself, it would name the days in the language of each machine.
    language = "en_US" if "en_US" in whole.supported_languages else whole.default_language
    subdivision = _subdivision(whole, place, part) if part else None
    return getattr(package, place)(subdiv=subdivision, language=language)


def _subdivision(whole: Any, place: str, part: str) -> str:
    known = {name: name for name in whole.subdivisions} | whole.subdivisions_aliases
    known = {name.upper(): code for name, code in known.items()}
    if part in known:
        return str(known[part])
    hint = f"Give {place} alone."
    if meant := closest(part, known):
        hint = f"Did you mean {place}-{known[meant]}?"
    elif whole.subdivisions:
        hint = f"Its parts are {listed(whole.subdivisions)}."
    raise DefinitionError(f"{place} has no part {shown(part)} with holidays of its own", hint)


def _fill(calendar: Any, caught: list[warnings.WarningMessage]) -> list[int]:
    """Returns the years that it covers. Of some, it knows only a part, and warns."""
    covered = []
    first, last = max(_FIRST_YEAR, calendar.start_year), min(_LAST_YEAR, calendar.end_year)
    for year in range(first, last + 1):
        caught.clear()
        calendar.get(date(year, 1, 1))
        if not any("holiday" in str(each.message).lower() for each in caught):
            covered.append(year)
    return covered


def _weekends(calendar: Any, days: range) -> list[tuple[int, list[int]]]:
    """Several countries have changed theirs."""

    def weekend_from(monday: int) -> list[int]:
        return [n for n in range(7) if calendar.is_weekend(date_of(monday + n))]

    mondays = range(days.start - weekday_of(days.start), days.stop, 7)
    return [(next(run), weekend) for weekend, run in groupby(mondays, weekend_from)]
