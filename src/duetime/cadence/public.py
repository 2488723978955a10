"""`Cadence`: a rule in a zone, with datetimes in and out."""

from collections.abc import Iterator
from datetime import datetime
from typing import Self

from duetime.cadence.builder import build_rule
from duetime.cadence.refusals import for_end_user
from duetime.cadence.rule import AtStart, Rule
from duetime.cadence.text import split_cadence_text
from duetime.cadence.zones import UTC_ZONE, Zone, load_zone
from duetime.errors import DefinitionError
from duetime.times import Time, parse_time, to_datetime


class Cadence:
    """A rule that yields instants. Make one with `Cadence.parse`.

    Times going in are aware datetimes, Unix seconds or RFC 3339 text. Times coming out are UTC.
    """

    def __init__(self, rule: Rule, zone: Zone = UTC_ZONE) -> None:
        if not isinstance(rule, Rule):
            raise TypeError('Make a Cadence with Cadence.parse("0 9 * * 1-5", tz="UTC").')
        self._rule = rule
        self._zone = zone

    @classmethod
    def parse(cls, text: str, tz: str = "UTC") -> Self:
        """Read cron, a macro, or words such as "weekdays at 9".

        Bad text raises `DefinitionError`, a `ValueError` whose first line suits an end user.
        """
        try:
            return cls._parse(text, tz)
        except DefinitionError as error:
            raise for_end_user(error, text) from None

    @classmethod
    def _parse(cls, text: str, tz: str) -> Self:
        values = split_cadence_text(text)
        zone = load_zone(tz)
        if "tz" in values:
            named = load_zone(str(values.pop("tz")))
            if zone not in (UTC_ZONE, named):
                raise DefinitionError(
                    f"the cadence names the zone {named.name}, but {zone.name} is chosen",
                    "Name the zone once.",
                )
            zone = named
        rule = build_rule(values, {}, zone)
        if isinstance(rule, AtStart):
            raise DefinitionError(
                "@reboot means when a runner starts, so it has no instants to work out",
                "Use it in a schedule or a crontab, where a runner can act on it.",
            )
        return cls(rule, zone)

    def next_after(self, t: Time) -> datetime | None:
        """The first instant strictly after `t`, or None if there are no more."""
        instant = self._rule.after(parse_time(t), self._zone)
        return None if instant is None else to_datetime(instant)

    def previous_before(self, t: Time) -> datetime | None:
        """The last instant strictly before `t`, or None if there was none."""
        instant = self._rule.before(parse_time(t), self._zone)
        return None if instant is None else to_datetime(instant)

    def instants(self, after: Time) -> Iterator[datetime]:
        """Every instant strictly after `after`, in order. Most cadences never run out."""
        return self._instants(parse_time(after))

    def _instants(self, t: int) -> Iterator[datetime]:
        while (instant := self._rule.after(t, self._zone)) is not None:
            yield to_datetime(instant)
            t = instant

    def describe(self) -> str:
        """Plain English, with the zone where it matters."""
        words = self._rule.describe()
        return f"{words} ({self._zone.name})" if self._rule.follows_zone else words

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cadence) and (self._rule, self._zone) == (other._rule, other._zone)

    def __hash__(self) -> int:
        return hash((self._rule, self._zone))

    def __repr__(self) -> str:
        return f"Cadence.parse({self._rule.text!r}, tz={self._zone.name!r})"
