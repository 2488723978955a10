"""Limits that work shares across runners: reading one, and checking who names it."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import msgspec

from duetime.durations import DAY, MILLISECOND, SECOND, format_duration, parse_duration
from duetime.errors import DefinitionError, Position, Problem, did_you_mean
from duetime.model import keys
from duetime.model.problems import declared_twice, place_of

_RATE = re.compile(r"\s*([0-9]{1,12})\s*(?:/|per\s)\s*(\S.{0,50})", re.IGNORECASE)
_HOW = 'Write N/s, N/m, N/h or N/DURATION with a whole N, as in "50/s" or "1/90s".'
_MOST_STARTS = 1_000_000_000
_SHORTEST_PERIOD, _LONGEST_PERIOD = 10 * MILLISECOND, 31 * DAY


class Rate(NamedTuple):
    starts: int
    period: int

    @property
    def margin(self) -> int:
        """Starts are counted as they are claimed, and work begins a moment later.

        Each counts for this much longer than the period, so that such delays crowd no window.
        """
        return min(self.period // 25, SECOND)

    def __str__(self) -> str:
        return f"{self.starts}/{re.sub('^1(?=[a-z]+$)', '', format_duration(self.period))}"


class Limit(msgspec.Struct, frozen=True):
    """As one runner declares it."""

    name: str
    rate: Rate | None = None
    max_concurrency: int | None = None
    queues: tuple[str, ...] = ()
    """Those whose firings it counts."""

    def __str__(self) -> str:
        at_once = self.max_concurrency and f"{self.max_concurrency:,} at once"
        return " and ".join(str(part) for part in (self.rate, at_once) if part)


class LimitDraft(NamedTuple):
    name: str
    values: Mapping[str, object]
    positions: Mapping[str, Position]
    is_sound: bool = True
    """False if it has a problem that is already reported."""


class LimitUser(NamedTuple):
    """A schedule or a work that names a limit."""

    limit: str
    position: Position | None


def read_limits(drafts: Iterable[LimitDraft], problems: list[Problem]) -> dict[str, Limit]:
    firsts: dict[str, LimitDraft] = {}
    for draft in drafts:
        place = draft.positions.get("")
        if problem := keys.name_problem("limit", draft.name, place):
            problems.append(problem)
        elif (first := firsts.setdefault(draft.name, draft)) is not draft:
            problems.append(declared_twice(f"limit {draft.name}", first.positions.get(""), place))
    return {name: _read(draft, problems) for name, draft in firsts.items()}


def unknown_limits(users: Iterable[LimitUser], limits: Mapping[str, Limit]) -> list[Problem]:
    how = "Declare it in a limit block, or with app.limit()."
    return [
        Problem(f"there is no limit named {name!r}", did_you_mean(name, limits) or how, position)
        for name, position in users
        if name not in limits
    ]


def _read(draft: LimitDraft, problems: list[Problem]) -> Limit:
    read, found = keys.read_keys(draft.values, READERS, partial(place_of, draft.positions))
    problems += found
    if draft.is_sound and not draft.values:
        fix = 'Give it a rate such as "50/s", a max_concurrency, or both.'
        place = draft.positions.get("")
        problems.append(Problem(f"limit {draft.name} limits nothing", fix, place))
    return Limit(draft.name, **read)


def _read_rate(key: str, value: object) -> Rate:
    unreadable = DefinitionError(f"{key} cannot be {value!r:.100}", _HOW)
    if not (found := isinstance(value, str) and _RATE.fullmatch(value)):
        raise unreadable
    starts, period = int(found[1]), found[2].strip()
    if period.isdecimal():  # Is "5/60" in seconds or in minutes?
        raise unreadable
    try:
        rate = Rate(starts, parse_duration(period if period[0].isdecimal() else f"1{period}"))
    except DefinitionError:
        raise unreadable from None
    if not 1 <= starts <= _MOST_STARTS:
        fix = f"Allow from 1 to {_MOST_STARTS:,} starts. To stop a schedule, pause it."
        raise DefinitionError(f"{key} cannot be {value!r}", fix)
    if not _SHORTEST_PERIOD <= rate.period <= _LONGEST_PERIOD:
        periods = map(format_duration, (_SHORTEST_PERIOD, _LONGEST_PERIOD))
        fix = f"Give a period from {' to '.join(periods)}."
        raise DefinitionError(f"{key} cannot be {value!r}", fix)
    return rate


READERS: dict[str, keys.Reader] = {"rate": _read_rate, "max_concurrency": keys.read_count}
