"""Time zones as integer arithmetic.

A *wall time* is what a local clock shows, in microseconds since it showed 1970-01-01 00:00.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from importlib import import_module
from typing import Any, NamedTuple

from duetime.durations import DAY, SECOND
from duetime.errors import DefinitionError
from duetime.times import EARLIEST, LATEST, MICROSECOND

WIDEST_CHANGE = 2 * DAY
"""No clock change moves a clock this far."""

PRESENT = 20_089 * DAY  # 2025-01-01
"""From here on, zones keep their present rules and not those of long ago."""

_BLOCK = 128 * DAY
_BLOCKS_KEPT = 2048
_FOREVER = 2**63

Span = tuple[int, int, int, int]
"""A stretch with one offset: its first instant, the first instant past it, the offset, and the
latest wall time shown before it."""


class ClockChange(NamedTuple):
    """At the instant `at`, the offset from UTC goes from `before` to `after`."""

    at: int
    before: int
    after: int


class Zone:
    """An IANA time zone. Get it from `load_zone`, which makes only one of each name."""

    def __init__(self, name: str, info: tzinfo) -> None:
        self.name = name
        self.tzinfo = info
        self._blocks: dict[int, list[Span]] = {}

    def wall(self, instant: int) -> int:
        """What the clock shows at `instant`."""
        return instant + self.span(instant)[2]

    def reached(self, instant: int) -> int:
        """The latest wall time shown so far. It stands still while an hour repeats."""
        _, _, offset, shown = self.span(instant)
        return max(instant + offset, shown)

    def resolve(self, wall: int) -> int:
        """When the clock first reaches `wall`: a repeat's first pass, or a gap's end."""
        start, end, offset, _ = self.span(wall - DAY)
        while wall - offset >= end:
            start, end, offset, _ = self.span(end)
        return max(wall - offset, start)

    def changes(self, after: int, through: int) -> list[ClockChange]:
        """The clock changes later than `after` and no later than `through`."""
        found = []
        _, end, before, _ = self.span(max(after, EARLIEST))
        while end <= min(through, LATEST):
            at, end, offset, _ = self.span(end)
            if offset != before:
                found.append(ClockChange(at, before, offset))
            before = offset
        return found

    def span(self, instant: int) -> Span:
        """The span that holds `instant`. Neighbouring spans may have the same offset."""
        if self.tzinfo is UTC:
            return -_FOREVER, _FOREVER, 0, -_FOREVER
        number = instant // _BLOCK
        spans = self._blocks.get(number) or self._survey(number)
        return next(span for span in spans if instant < span[1])

    def _survey(self, number: int) -> list[Span]:
        first, end = number * _BLOCK, (number + 1) * _BLOCK
        # Begin early: the block may open inside a repeated hour.
        start = first - WIDEST_CHANGE
        offset, shown, spans = self._offset(start), -_FOREVER, []
        for change in self._probe(start, end):
            if change.at > first:
                spans.append((max(start, first), change.at, offset, shown))
            start, offset, shown = change.at, change.after, max(shown, change.at - 1 + offset)
        spans.append((max(start, first), end, offset, shown))
        if len(self._blocks) >= _BLOCKS_KEPT:
            self._blocks.clear()
        self._blocks[number] = spans
        return spans

    def _probe(self, start: int, end: int) -> Iterator[ClockChange]:
        # zoneinfo does not list its transitions. No zone has two in one day, so look daily.
        before = self._offset(start)
        for high in range(start + DAY, end + 1, DAY):
            after = self._offset(high)
            if after == before:
                continue
            low = high - DAY
            while high - low > SECOND:
                middle = (low + high) // (2 * SECOND) * SECOND
                low, high = (middle, high) if self._offset(middle) == before else (low, middle)
            yield ClockChange(high, before, after)
            before = after

    def _offset(self, instant: int) -> int:
        utc = datetime(1970, 1, 1, tzinfo=self.tzinfo)
        utc += MICROSECOND * min(max(instant, EARLIEST), LATEST)
        # Datetimes that share a tzinfo subtract by their faces, which leaves the offset.
        return (self.tzinfo.fromutc(utc) - utc) // MICROSECOND

    def __reduce__(self) -> tuple[Any, ...]:
        return load_zone, (self.name,)

    def __repr__(self) -> str:
        return f"Zone({self.name!r})"


UTC_ZONE = Zone("UTC", UTC)
_loaded = {"UTC": UTC_ZONE}


def load_zone(name: str) -> Zone:
    """The zone with this IANA name, in any letter case."""
    if not isinstance(name, str):
        raise DefinitionError(
            f"a time zone is named by text, not by {type(name).__name__}",
            'Use an IANA name, such as "Europe/Berlin" or "UTC".',
        )
    if zone := _loaded.get(name):
        return zone
    from duetime.cadence.zone_data import iana_spelling, read_tzinfo

    name = iana_spelling(name)
    return _loaded.get(name) or _loaded.setdefault(name, Zone(name, read_tzinfo(name)))


def zone_data_version() -> str:
    """The IANA release in use, such as "2025b"."""
    return str(import_module("tzdata").IANA_VERSION)
