"""A cadence's text with its holidays, for people to read."""

from typing import TYPE_CHECKING, Any

from duetime.cadence.rule import Rule
from duetime.plurals import counted

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays


def with_holidays(text: str, holidays: "str | Holidays | None", on_holiday: str | None) -> str:
    """Such as "every month on 25, holidays US + 1 closed day, on_holiday previous"."""
    if holidays is None:
        return text
    parts = [holidays] if isinstance(holidays, str) else _parts_of(holidays)
    policy = f", on_holiday {on_holiday}" if on_holiday else ""
    return f"{text}, holidays {' + '.join(parts) or 'none'}{policy}"


def holidays_of(rule: Rule) -> "tuple[Holidays | None, str | None]":
    """With its `on_holiday`."""
    keys: dict[str, Any] = rule.beside_text
    return keys.get("holidays"), keys.get("on_holiday")


def cadence_in_full(rule: Rule) -> str:
    return with_holidays(rule.text, *holidays_of(rule))


def _parts_of(holidays: "Holidays") -> list[str]:
    parts = [holidays.code] if holidays.code else []
    for kind, days in ("closed day", holidays.closed), ("open day", holidays.open):
        parts += [counted(len(days), kind)] if days else []
    if holidays.weekend is not None:
        parts.append(f"weekend {'/'.join(holidays.weekend)}" if holidays.weekend else "no weekend")
    return parts
