"""What every kind of cadence can do."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

from duetime.cadence.zones import UTC_ZONE, Zone
from duetime.errors import Problem


class CadenceWarning(Problem):
    """A cadence may not mean what its author took it to."""

    __slots__ = ()


class Rule(ABC):
    """An immutable rule that yields instants in any zone. Rules compare by value."""

    def __init__(self, *arguments: Hashable) -> None:
        """`arguments` are the subclass's own: they are the rule's identity, and rebuild it."""
        self._arguments = arguments

    @property
    def fixed_time(self) -> bool:
        """Whether it names wall times, each once, rather than following real time."""
        return False

    @property
    def follows_zone(self) -> bool:
        """Whether its instants can depend on the zone."""
        return True

    @property
    def own_zone(self) -> Zone | None:
        """Set if it names wall times in this zone, whichever it is read in."""
        return None

    @property
    def has_business_days(self) -> bool:
        """Whether its instants can depend on the holidays that were in force before."""
        return False

    @property
    def known_through(self) -> int | None:
        """The last year of its holidays, if it would go on beyond that."""
        return None

    @property
    def warnings(self) -> tuple[CadenceWarning, ...]:
        return ()

    @property
    @abstractmethod
    def text(self) -> str:
        """A short form, without the zone, that `split_cadence_text` reads back."""

    @abstractmethod
    def after(self, t: int, zone: Zone) -> int | None:
        """The first instant strictly after `t`."""

    @abstractmethod
    def before(self, t: int, zone: Zone) -> int | None:
        """The last instant strictly before `t`."""

    def wall(self, instant: int, zone: Zone) -> int:
        """The wall time that `instant` stands for: 02:30, even when a gap moved it to 03:00."""
        return zone.wall(instant)

    def wall_after(self, wall: int, zone: Zone) -> int | None:
        """Of a rule that names wall times: the first one after `wall`, even if a gap skips it."""
        return self.after(wall, UTC_ZONE)

    def wall_through(self, wall: int, zone: Zone) -> int | None:
        """Likewise the last one, up to and including `wall`."""
        return self.before(wall + 1, UTC_ZONE)

    def taking_over(self, previous: "Rule", wall: int) -> "Rule | None":
        """The rule for all time, if this is `previous`, perhaps with new holidays after `wall`."""
        return self if self == previous else None

    def require_known(self, after: int, before: int, zone: Zone) -> None:  # noqa: B027
        """Raise if an instant between those could depend on holidays that are not known."""

    @property
    def beside_text(self) -> dict[str, object]:
        """Its keys that `text` does not spell out."""
        return {}

    def changed_dates(self, previous: "Rule", now: int) -> str:
        """How its business days differ from those of `previous`, if both have any and they do."""
        return ""

    def remark(self, instant: int, zone: Zone) -> str:
        """What a holiday did to that time, as a sentence. Mostly nothing."""
        return ""

    def shortest_gap(self) -> int | None:
        """The least distance between instants, clock changes aside. None for fewer than two."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """Plain English, without the zone."""

    @abstractmethod
    def to_data(self) -> dict[str, Any]:
        """Plain JSON for `rule_from_data`. Databases hold it, so its form must never change."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._arguments == other._arguments

    def __hash__(self) -> int:
        return hash(self._arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.text}>"


class _WithoutInstants(Rule):
    def after(self, t: int, zone: Zone) -> None:
        return None

    def before(self, t: int, zone: Zone) -> None:
        return None


class AtStart(_WithoutInstants):
    """When a runner starts. No calendar holds that, so it has no instants of its own."""

    @property
    def follows_zone(self) -> bool:
        return False

    @property
    def text(self) -> str:
        return "@reboot"

    def describe(self) -> str:
        return "When a runner starts"

    def to_data(self) -> dict[str, Any]:
        return {"kind": "at_start"}


class PerRecurrence(_WithoutInstants):
    """Stands in for the cadence of a schedule whose recurrences each have their own."""

    @property
    def text(self) -> str:
        return "per recurrence"

    def describe(self) -> str:
        return "When each of its recurrences says"

    def to_data(self) -> dict[str, Any]:
        return {"kind": "per_recurrence"}
