"""`Holidays`: which days are business days, as a user says it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from duetime.cadence.values import read_weekdays
from duetime.cadence.words import SHORT_WEEKDAYS, WEEKDAYS, shown
from duetime.errors import DefinitionError

_MOST_DATES = 1_000
_LONGEST_CLOSURE = 120

_CODE = r"\w[^\0]{0,60}(?<!-)"


@dataclass(frozen=True, init=False)
class Holidays:
    """The holidays of a country, a subdivision or an exchange, with your own days on top."""

    code: str | None
    closed: tuple[date, ...]
    open: tuple[date, ...]
    weekend: tuple[str, ...] | None
    """None leaves it to the code, and else means Saturday and Sunday."""

    def __init__(
        self,
        code: str | None = None,
        *,
        closed: Iterable[date | str] = (),
        open: Iterable[date | str] = (),
        weekend: Iterable[str] | None = None,
    ) -> None:
        if code is not None and not (isinstance(code, str) and re.fullmatch(_CODE, code.strip())):
            raise DefinitionError(
                f"{shown(code)} is not the code of a country or an exchange",
                'Give one such as "US", "DE-BY" or "NYSE", and your own dates as closed.',
            )
        # The class is frozen, so plain assignment would raise.
        vars(self).update(
            code=code and code.strip().upper(),
            closed=_read_dates("closed", closed),
            open=_read_dates("open", open),
            weekend=None if weekend is None else _read_weekend(weekend),
        )
        if both := sorted({*self.closed} & {*self.open}):
            raise DefinitionError(f"{both[0]} is both closed and open", "Keep it in one list.")
        self._refuse_a_long_closure()

    def _refuse_a_long_closure(self) -> None:
        """Each occurrence in it would have to be walked to its end."""
        weekend, closed_for = ("sat", "sun") if self.weekend is None else self.weekend, 0
        for earlier, later in pairwise(self.closed):
            between = (earlier + timedelta(n) for n in range(1, (later - earlier).days))
            is_unbroken = all(SHORT_WEEKDAYS[day.weekday()] in weekend for day in between)
            closed_for = closed_for + (later - earlier).days if is_unbroken else 0
            if closed_for >= _LONGEST_CLOSURE:
                raise DefinitionError(
                    f"the closed days leave no business day for {_LONGEST_CLOSURE} days to {later}",
                    "For so long a break, pause it instead.",
                )

    def __repr__(self) -> str:
        parts = [repr(self.code)] if self.code else []
        parts += (f"{key}={value!r}" for key, value in self.to_data().items() if key != "code")
        return f"Holidays({', '.join(parts)})"

    def to_data(self) -> dict[str, object]:
        """The arguments that make it again, as plain JSON."""
        dates = {"closed": list(map(str, self.closed)), "open": list(map(str, self.open))}
        data: dict[str, object] = {k: v for k, v in {"code": self.code, **dates}.items() if v}
        return data if self.weekend is None else data | {"weekend": list(self.weekend)}


def read_holidays(value: object) -> Holidays:
    return value if isinstance(value, Holidays) else Holidays(value)  # type: ignore[arg-type]


def _one_or_many(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _read_dates(key: str, given: object) -> tuple[date, ...]:
    dates = set()
    for count, item in enumerate(_one_or_many(given)):
        if count >= _MOST_DATES:
            raise DefinitionError(f"{key} holds at most {_MOST_DATES:,} dates", "Drop past ones.")
        dates.add(_read_date(key, item))
    return tuple(sorted(dates))


def _read_date(key: str, item: object) -> date:
    if isinstance(item, date) and not isinstance(item, datetime):
        return item
    if isinstance(item, str) and (
        parts := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", item.strip())
    ):
        with suppress(ValueError):
            return date(*map(int, parts.groups()))
    raise DefinitionError(f"{key}: {shown(item)} is not a date", "Write it as in 2026-12-24.")


def _read_weekend(given: Iterable[str]) -> tuple[str, ...]:
    items = list(_one_or_many(given))
    days = read_weekdays(items) if items else ()
    if len(days) == len(WEEKDAYS):
        raise DefinitionError("the weekend cannot be all week", "Leave at least one business day.")
    return tuple(SHORT_WEEKDAYS[day] for day in days)
