"""Recurrences from CSV or JSON Lines."""

import json
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from duetime.cadence.business.holidays import Holidays
from duetime.errors import DefinitionError
from duetime.sources.record_file import Layout, RecordFile


class _Zoned(Protocol):
    @property
    def zone(self) -> str: ...


_T = TypeVar("_T", bound=_Zoned)

_MOST_COLUMNS_NAMED = 100
_YES = ("true", "t", "yes", "y", "1")
_NO = ("false", "f", "no", "n", "0")
_PARTS_OF_HOLIDAYS = ("code", "closed", "open", "weekend")
_WORKED_OUT = {"schedule", "next_at", "last"}
"""What `recurrences list --json` prints besides what was put."""


class RecurrenceFile(RecordFile[_T]):
    layout = Layout(
        spellings={
            "key": ("key", "recurrencekey", "recurrence", "id"),
            "cadence": ("cadence", "cron"),
            "tz": ("tz", "timezone", "zone"),
            "owner": ("owner",),
            "input": ("input", "inputs"),
            "holidays": ("holidays", "holidaycalendar"),
            "on_holiday": ("onholiday",),
            "paused": ("paused",),
        },
        required=("key", "cadence"),
        header="a key column and a cadence column",
        naming="Name the columns key (or id), cadence (or cron), tz, owner and input.",
        example={"key": "r42", "cadence": "every day at 09:00", "tz": "UTC"},
    )

    def __init__(self, path: str, encoding: str | None, make: Callable[..., _T]) -> None:
        """`make` takes the arguments of a `Recurrence`. It refuses them by raising."""
        super().__init__(path, encoding)
        self._make = make
        self.other_columns: set[str] = set()
        """Those that became inputs. It stops growing once there are too many to show."""

    def _record(self, id: str, fields: dict[str, Any], data: Any) -> _T:
        cadence, tz, input = fields.get("cadence"), fields.get("tz"), fields.get("input")
        if cadence is None:
            raise DefinitionError("the cadence is missing", "Give one, such as every day at 09:00.")
        values = {} if input is None else read_input(input, "the input")
        if twice := values.keys() & data.keys():
            cause = f"{min(twice)[:100]!r} is given both in the input and beside it"
            raise DefinitionError(cause, "Keep one of them.")
        if len(self.other_columns) < _MOST_COLUMNS_NAMED:
            self.other_columns.update(data)
        more = {
            "holidays": read_holidays_given(fields.get("holidays"), "holidays"),
            "on_holiday": fields.get("on_holiday"),
            "paused": _is_paused(fields.get("paused")),
        }
        zone = "UTC" if tz is None else tz
        made = self._make(id, cadence, zone, values | data, fields.get("owner"), **more)
        names_its_own = made.zone != zone or "TZID=" in cadence.upper()
        self.without_zone += tz is None and not names_its_own
        return made

    def _data_of_object(self, others: dict[str, Any]) -> dict[str, Any]:
        if others.keys() >= _WORKED_OUT:
            return {name: value for name, value in others.items() if name not in _WORKED_OUT}
        return others

    def _data_of_row(self, others: dict[str, str]) -> dict[str, str]:
        """A blank cell leaves the input to its default."""
        return {name: text for name, text in others.items() if text}


def read_input(given: object, what: str) -> dict[str, Any]:
    return _read_object(given, what, 'Write names and their values, such as {"report": 42}.')


def read_holidays_given(given: object, what: str) -> Holidays | None:
    """From a code, or the arguments of `Holidays` as a JSON object."""
    if given is None:
        return None
    if isinstance(given, str) and not given.lstrip().startswith("{"):
        return Holidays(given)
    fix = 'Write a code such as US, or {"code": "US", "closed": ["2026-12-24"]}.'
    parts = {k: v for k, v in _read_object(given, what, fix).items() if v is not None}
    if unknown := parts.keys() - _PARTS_OF_HOLIDAYS:
        cause = f"{what} has no part {min(unknown)[:100]!r}"
        raise DefinitionError(cause, f"Its parts are {', '.join(_PARTS_OF_HOLIDAYS)}.")
    return Holidays(**parts)


def _read_object(given: object, what: str, fix: str) -> dict[str, Any]:
    """From a JSON object, or the text of one."""
    try:
        values = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large or too deep")
        raise DefinitionError(f"{what} is not JSON: {cause}", fix) from None
    if values is not None and not isinstance(values, dict):
        raise DefinitionError(f"{what} is not a JSON object", fix)
    return values or {}


def _is_paused(mark: object) -> bool:
    word = "no" if mark is None else str(mark).lower()
    if word not in _YES + _NO:
        raise DefinitionError(f"paused cannot be {word[:100]!r}", "Write true or false.")
    return word in _YES
