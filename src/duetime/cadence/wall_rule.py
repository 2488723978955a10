"""A fixed-time rule that is defined by its wall times alone."""

from abc import abstractmethod

from duetime.cadence.rule import Rule
from duetime.cadence.zones import Zone
from duetime.times import LATEST


class WallRule(Rule):
    @property
    def fixed_time(self) -> bool:
        return self.own_zone is None

    follows_zone = fixed_time

    @abstractmethod
    def wall_after(self, wall: int, zone: Zone) -> int | None: ...

    @abstractmethod
    def wall_through(self, wall: int, zone: Zone) -> int | None: ...

    def after(self, t: int, zone: Zone) -> int | None:
        zone = self.own_zone or zone
        wall = self.wall_after(zone.reached(t), zone)
        return None if wall is None or (instant := zone.resolve(wall)) > LATEST else instant

    def before(self, t: int, zone: Zone) -> int | None:
        zone = self.own_zone or zone
        wall = self.wall_through(zone.reached(min(t - 1, LATEST)), zone)
        return None if wall is None else zone.resolve(wall)

    def wall(self, instant: int, zone: Zone) -> int:
        shown = zone.wall(instant)
        if (reached := zone.reached(instant - 1)) < shown - 1:  # It ends a gap.
            skipped = self.wall_after(reached, zone)
            return shown if skipped is None else min(skipped, shown)
        return shown
