"""One cadence through changes of its holidays, with each occurrence firing once.

An occurrence takes its new instant, unless the change comes between the old one and the new. Then
it keeps the old: it has either fired already, or would otherwise never fire.
"""

from typing import Any

from duetime.cadence.business.rule import BusinessRule, OccurrenceId
from duetime.cadence.rule import Rule
from duetime.cadence.wall_rule import WallRule
from duetime.cadence.zones import Zone
from duetime.durations import DAY
from duetime.times import EARLIEST, LATEST, to_datetime

Kept = dict[OccurrenceId, int]
"""The occurrences that keep an earlier calendar's wall time."""


class Succession(WallRule):
    def __init__(self, *links: tuple[int, BusinessRule]) -> None:
        """Each rule governs the wall times after its own, up to and including the next one's."""
        super().__init__(*links)
        self._links = links
        self.latest = links[-1][1]
        self._kept: dict[Zone, list[Kept]] = {}

    @classmethod
    def of(cls, previous: Rule, rule: BusinessRule, wall: int) -> Rule | None:
        """None unless they are one cadence."""
        links: Any = previous._links if isinstance(previous, cls) else [(EARLIEST - 1, previous)]
        if not rule.differs_only_in_dates(last := links[-1][1]):
            return None
        return previous if last == rule else cls(*links, (max(wall, links[-1][0]), rule))

    @property
    def has_business_days(self) -> bool:
        return True

    @property
    def own_zone(self) -> Zone | None:
        return self.latest.own_zone

    def wall_after(self, wall: int, zone: Zone) -> int | None:
        for after, through, rule, kept in self._terms(zone):
            if (start := max(wall, after)) < through:
                found = [rule.wall_after(start, zone, kept), *kept.values()]
                if walls := _between(start, through, found):
                    return min(walls)
        return None

    def wall_through(self, wall: int, zone: Zone) -> int | None:
        for after, through, rule, kept in reversed(self._terms(zone)):
            if (end := min(wall, through)) > after:
                found = [rule.wall_through(end, zone, kept), *kept.values()]
                if walls := _between(after, end, found):
                    return max(walls)
        return None

    def remark(self, instant: int, zone: Zone) -> str:
        zone = self.own_zone or zone
        wall = self.wall(instant, zone)
        for after, through, rule, kept in self._terms(zone):
            if after < wall <= through:
                if wall in kept.values():
                    return "It kept this date, since the holidays changed after its new one."
                was_kept = [kept[id] for id in kept if rule.landing(id, zone) == wall]
                if was_kept and self.wall_after(wall - 1, zone) != wall:
                    day = to_datetime(was_kept[0]).date()
                    return f"That occurrence came on {day}, before the holidays changed."
                return rule.remark(instant, zone)
        return ""

    def shortest_gap(self) -> int | None:
        return self.latest.shortest_gap()

    @property
    def known_through(self) -> int | None:
        return self.latest.known_through

    @property
    def text(self) -> str:
        return self.latest.text

    @property
    def beside_text(self) -> dict[str, object]:
        return self.latest.beside_text

    def describe(self) -> str:
        return self.latest.describe()

    def to_data(self) -> dict[str, Any]:
        return self.latest.to_data()

    def _terms(self, zone: Zone) -> list[tuple[int, int, BusinessRule, Kept]]:
        """The wall times between which each rule governs, the rule, and what is kept in it."""
        edges = [*(wall for wall, _ in self._links), LATEST]
        rules = [rule for _, rule in self._links]
        if zone not in self._kept:
            kept: list[Kept] = [{}]
            for old, new, edge in zip(rules, rules[1:], edges[1:], strict=False):
                kept.append(_kept_at(edge, old, kept[-1], new, zone))
            self._kept[zone] = kept
        return list(zip(edges, edges[1:], rules, self._kept[zone], strict=False))


def _between(after: int, through: int, walls: list[int | None]) -> list[int]:
    return [wall for wall in walls if wall is not None and after < wall <= through]


def _kept_at(edge: int, old: BusinessRule, kept: Kept, new: BusinessRule, zone: Zone) -> Kept:
    today, still_kept = edge // DAY, {}
    for id in (*kept, *new.differences(old, range(today, today + 1), zone)):
        was, would_be = kept[id] if id in kept else old.landing(id, zone), new.landing(id, zone)
        if was is not None and (was <= edge) != (would_be is not None and would_be <= edge):
            still_kept[id] = was
    return still_kept
