"""The lines that make up a recurrence: DTSTART, RRULE, RDATE and EXDATE."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from duetime.cadence.rrule.dates import date_text, read_date
from duetime.cadence.rrule.offsets import instant_of
from duetime.cadence.rrule.parts import Parts, read_parts
from duetime.cadence.window import Moment
from duetime.cadence.words import shown
from duetime.cadence.zones import UTC_ZONE, Zone, load_zone
from duetime.durations import DAY
from duetime.errors import DefinitionError
from duetime.times import EARLIEST, LATEST

_MOST_DATES = 1000

_NAMES = ("DTSTART", "RRULE", "RDATE", "EXDATE")
_LENGTH_OF_EVENT = ("DTEND", "DURATION")
_LINE_START = rf"(?:{'|'.join((*_NAMES, *_LENGTH_OF_EVENT))})[:;]"


class Lines(NamedTuple):
    start: int | None
    """A wall time."""
    zone: Zone | None
    """That of the start. None if it floats."""
    parts: Parts | None
    added: tuple[Moment, ...]
    excluded: tuple[Moment, ...]

    def __str__(self) -> str:
        """On one line. Databases hold this, so the same rule must always give the same text."""
        lines = []
        if self.start is not None:
            lines.append(self._line("DTSTART", [Moment("wall", self.start)]))
        if self.parts:
            lines.append(f"RRULE:{self.parts}")
        for name, dates in (("RDATE", self.added), ("EXDATE", self.excluded)):
            for kind in sorted({date.kind for date in dates}):
                lines.append(self._line(name, [date for date in dates if date.kind == kind]))
        return " ".join(lines)

    def _line(self, name: str, dates: list[Moment]) -> str:
        if dates[0].kind == "day":
            name += ";VALUE=DATE"
        elif self.zone is UTC_ZONE:
            dates = [Moment("instant", date.micros) for date in dates]
        elif self.zone and dates[0].kind == "wall":
            name += f";TZID={self.zone.name}"
        return f"{name}:{','.join(map(date_text, dates))}"


class _Line(NamedTuple):
    name: str
    value: str
    zone: Zone | None = None


def unfold(text: str) -> str:
    """On one line. A line that starts with a space continues the last, unless it has a name."""
    text = re.sub(rf"(?i)(?:\r\n?|\n)[ \t](?!{_LINE_START})", "", text)
    return " ".join(text.replace('"', "").split())


def read_lines(text: str) -> Lines:
    lines = [line for each in _split(unfold(text)) for line in _read_line(each)]
    start, zone = _start(_only(lines, "DTSTART"))
    rule = _only(lines, "RRULE")
    added, excluded = (_dates(lines, name, zone) for name in ("RDATE", "EXDATE"))
    if not rule and not added:
        raise DefinitionError("there is no RRULE line", "Add one, such as RRULE:FREQ=DAILY.")
    if zone is None and any(date.kind == "instant" for date in added):
        raise DefinitionError(
            "RDATE names a time zone, but no DTSTART does", "Give both a zone, or neither."
        )
    if len(added) + len(excluded) > _MOST_DATES:
        raise DefinitionError(
            f"a rule has at most {_MOST_DATES:,} dates in RDATE and EXDATE",
            "Remove those that are past.",
        )
    time = (start or 0) % DAY
    added = {Moment("wall", d.micros + time) if d.kind == "day" else d for d in added}
    if not rule and start is not None:
        added.add(Moment("wall", start))
    parts = read_parts(rule.value) if rule else None
    return Lines(start, zone, parts, tuple(sorted(added)), tuple(sorted(excluded)))


def _split(text: str) -> list[str]:
    """A space parts two lines where what follows has a name, or is a rule without one."""
    return re.split(rf"(?i) (?={_LINE_START}|[A-Z-]+:\D)|(?<![;:,]) (?=[A-Z]+=)", text)


def _read_line(text: str) -> Iterator[_Line]:
    if re.match(r"(?i)[A-Z]+ ?=", text):
        text = f"RRULE:{text}"
    head, _, value = text.partition(":")
    name, *parameters = (each.strip() for each in head.split(";"))
    name, value = name.upper(), re.sub(r" ?([;,=]) ?", r"\1", value.strip())
    if name == "RRULE":
        yield from _rule_and_start(value)
    elif name in _NAMES:
        yield _Line(name, value, _zone(parameters))
    elif name not in _LENGTH_OF_EVENT:
        raise DefinitionError(
            f"{shown(name)} is not a line of a recurrence rule",
            "Keep only the DTSTART, RRULE, RDATE and EXDATE lines.",
        )


def _rule_and_start(value: str) -> Iterator[_Line]:
    """Some calendar widgets write the start and its zone among the rule's parts."""
    parts = value.split(";")
    starts = [part for part in parts if part.upper().startswith("DTSTART=")]
    zones = [part for part in parts if part.upper().startswith("TZID=")] if starts else []
    zone, taken = _zone(zones), {*starts, *zones}
    for start in starts:
        yield _Line("DTSTART", start.partition("=")[2], zone)
    yield _Line("RRULE", ";".join(part for part in parts if part not in taken))


def _zone(parameters: list[str]) -> Zone | None:
    zone = None
    for parameter in filter(None, parameters):
        name, _, value = parameter.partition("=")
        if name.upper() == "TZID" and zone is None:
            zone = _named_zone(value)
        elif not name.upper().startswith(("VALUE", "X-")):
            raise DefinitionError(
                f"{shown(parameter)} does not belong before a date",
                "Name one zone, as in DTSTART;TZID=Europe/Berlin:20260105T090000.",
            )
    return zone


def _named_zone(name: str) -> Zone:
    if " " in name.strip():  # Outlook writes Windows's names, such as "Eastern Standard Time".
        raise DefinitionError(
            f"TZID has {shown(name)}, which is not an IANA time zone",
            "Name a region and a city, as in TZID=America/New_York.",
        )
    return load_zone(name.strip())


def _only(lines: list[_Line], name: str) -> _Line | None:
    found = [line for line in lines if line.name == name]
    if len(found) > 1:
        raise DefinitionError(f"{name} is given twice", "Give each rule a cadence of its own.")
    return found[0] if found else None


def _start(line: _Line | None) -> tuple[int | None, Zone | None]:
    if line is None:
        return None, None
    start = read_date(line.name, line.value.removesuffix(";"))
    if start.kind == "instant" and line.zone not in (None, UTC_ZONE):
        raise DefinitionError("DTSTART has a TZID, and also Z for UTC", "Remove one of them.")
    return start.micros, UTC_ZONE if start.kind == "instant" else line.zone


def _dates(lines: list[_Line], name: str, own_zone: Zone | None) -> set[Moment]:
    """Those in the rule's own zone are wall times, and those in any other are instants."""
    dates = set()
    for line in (line for line in lines if line.name == name):
        for text in line.value.removesuffix(";").split(","):
            date = read_date(name, text.partition("/")[0])  # A period counts by its start.
            if date.kind == "wall" and line.zone and line.zone is not own_zone:
                date = Moment("instant", instant_of(date.micros, line.zone))
            if date.kind == "instant" and own_zone is UTC_ZONE:
                date = Moment("wall", date.micros)
            if not EARLIEST <= date.micros <= LATEST:
                fix = "Use a date from 00010103 to 99991228."
                raise DefinitionError(f"{name} has {shown(text)}, which is out of range", fix)
            dates.add(date)
    return dates
