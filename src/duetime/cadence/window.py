"""`starting` and `until`: the stretch of time in which a rule applies."""

import re
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple, Self

from duetime.cadence.words import shown
from duetime.cadence.zones import Zone
from duetime.durations import DAY, MINUTE
from duetime.errors import DefinitionError
from duetime.times import EARLIEST, EPOCH, LATEST, MICROSECOND, format_time, parse_time, to_datetime

_DATE_FIRST = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T]+([0-9]{1,2}:.{2,40}))?")
_HOW = 'Write "2026-03-01", "2026-03-01 09:00" or "2026-03-01T09:00:00Z".'


class Moment(NamedTuple):
    """A whole local day or a wall time, in whatever zone a rule is read in; or one instant."""

    kind: Literal["day", "wall", "instant"]
    micros: int

    @classmethod
    def read(cls, value: object) -> Self:
        try:
            if isinstance(value, str) and (parts := _DATE_FIRST.fullmatch(value.strip().upper())):
                day, clock = date.fromisoformat(parts[0][:10]), parts[1]
                if clock is None:
                    return cls.read(day)
                padded = f"0{clock}" if clock[1] == ":" else clock
                moment = datetime.combine(day, time.fromisoformat(padded))
                if moment.tzinfo is None:
                    return cls("wall", _micros(moment.replace(tzinfo=UTC)))
                return cls.read(moment)
            if isinstance(value, date) and not isinstance(value, datetime):
                return cls("day", _micros(datetime.combine(value, time(), UTC)))
            if isinstance(value, datetime) and value.utcoffset() is not None:
                return cls("instant", _micros(value))
            if isinstance(value, int | float):
                return cls("instant", parse_time(value))
        except ValueError:
            raise DefinitionError(f"{shown(value)} is not a possible date or time", _HOW) from None
        if isinstance(value, datetime):
            raise DefinitionError(
                f"the datetime {value} has no time zone",
                f'Give it a tzinfo, or write "{value}" as text to mean the schedule\'s own zone.',
            )
        raise DefinitionError(f"{shown(value)} is not a date, or a date and time", _HOW)

    def first_instant(self, zone: Zone) -> int:
        return self.micros if self.kind == "instant" else zone.resolve(self.micros)

    def last_instant(self, zone: Zone) -> int:
        return self.micros if self.kind == "instant" else zone.resolve(self.last_wall(zone) + 1) - 1

    def first_wall(self, zone: Zone) -> int:
        return zone.reached(self.micros - 1) + 1 if self.kind == "instant" else self.micros

    def last_wall(self, zone: Zone) -> int:
        if self.kind == "instant":
            return zone.reached(self.micros)
        return self.micros + DAY - 1 if self.kind == "day" else self.micros

    def __str__(self) -> str:
        if self.kind == "instant":
            return format_time(self.micros)
        face = to_datetime(self.micros).replace(tzinfo=None)
        if self.kind == "day":
            return face.date().isoformat()
        return face.isoformat(" ", "auto" if self.micros % MINUTE else "minutes")


def _micros(moment: datetime) -> int:
    # Clamped, since people write 9999-12-31 for "no end".
    return min(max((moment - EPOCH) // MICROSECOND, EARLIEST), LATEST)


class Window(NamedTuple):
    """Both ends are inclusive, and either may be open."""

    starting: Moment | None = None
    until: Moment | None = None

    def instants(self, zone: Zone) -> tuple[int, int]:
        """The first and last instants inside."""
        return (
            max(self.starting.first_instant(zone), EARLIEST) if self.starting else EARLIEST,
            min(self.until.last_instant(zone), LATEST) if self.until else LATEST,
        )

    def walls(self, zone: Zone) -> tuple[int, int]:
        """The first and last wall times inside."""
        return (
            self.starting.first_wall(zone) if self.starting else EARLIEST,
            self.until.last_wall(zone) if self.until else LATEST,
        )

    def to_data(self) -> dict[str, str]:
        return {key: str(end) for key, end in zip(self._fields, self, strict=True) if end}

    def suffix(self, separator: str = " ") -> str:
        return "".join(f"{separator}{key} {end}" for key, end in self.to_data().items())


ALWAYS = Window()
