"""`Cadence`: a rule in a zone, with datetimes in and out."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Self

from duetime.cadence.builder import build_rule
from duetime.cadence.refusals import for_end_user
from duetime.cadence.rule import AtStart, Rule
from duetime.cadence.text import split_cadence_text
from duetime.cadence.zones import UTC_ZONE, Zone, load_zone
from duetime.errors import DefinitionError
from duetime.times import EARLIEST, LATEST, Time, parse_time, to_datetime

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays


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
    def parse(
        cls,
        text: str,
        tz: str = "UTC",
        *,
        holidays: "str | Holidays | None" = None,
        on_holiday: str | None = None,
    ) -> Self:
        """Read cron, a macro, or words such as "weekdays at 9".

        Bad text raises `DefinitionError`, a `ValueError` whose first line suits an end user.
        """
        given = {"holidays": holidays, "on_holiday": on_holiday}
        try:
            return cls._parse(text, tz, {k: v for k, v in given.items() if v is not None})
        except DefinitionError as error:
            raise for_end_user(error, text) from None

    @classmethod
    def _parse(cls, text: str, tz: str, more: dict[str, object]) -> Self:
        values = split_cadence_text(text) | more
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
        return cls(rule, (rule.own_zone or zone) if zone is UTC_ZONE else zone)

    def next_after(self, t: Time) -> datetime | None:
        """The first instant strictly after `t`, or None if there are no more."""
        instant = self._after(parse_time(t))
        return None if instant is None else to_datetime(instant)

    def previous_before(self, t: Time) -> datetime | None:
        """The last instant strictly before `t`, or None if there was none."""
        instant = self._rule.before(time := parse_time(t), self._zone)
        self._rule.require_known(EARLIEST if instant is None else instant, time, self._zone)
        return None if instant is None else to_datetime(instant)

    def instants(self, after: Time) -> Iterator[datetime]:
        """Every instant strictly after `after`, in order. Most cadences never run out."""
        return self._instants(parse_time(after))

    def _instants(self, t: int) -> Iterator[datetime]:
        while (instant := self._after(t)) is not None:
            yield to_datetime(instant)
            t = instant

    def _after(self, t: int) -> int | None:
        instant = self._rule.after(t, self._zone)
        self._rule.require_known(t, LATEST if instant is None else instant, self._zone)
        return instant

    def describe(self) -> str:
        """Plain English, with the zone where it matters."""
        words = self._rule.describe()
        return f"{words} ({self._zone.name})" if self._rule.follows_zone else words

    @property
    def warnings(self) -> list[str]:
        """How the text may be taken to mean something else, and what to write. Mostly empty."""
        return [f"{warning.message}. {warning.fix}" for warning in self._rule.warnings]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cadence) and (self._rule, self._zone) == (other._rule, other._zone)

    def __hash__(self) -> int:
        return hash((self._rule, self._zone))

    def __repr__(self) -> str:
        more = "".join(f", {key}={value!r}" for key, value in self._rule.beside_text.items())
        return f"Cadence.parse({self._rule.text!r}, tz={self._zone.name!r}{more})"
