"""The database's format, which names the oldest release that may use it."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from duetime.errors import StoreError, UsageError
from duetime.model.schedule import Schedule
from duetime.store.session import Queries
from duetime.store.tables.metadata import Metadata
from duetime.store.tables.runners import LIVE_RUNNERS


class Format(IntEnum):
    """Each is named for what the releases before it would get wrong. The numbers are stored."""

    FIRST = 1
    RENAMES = 2
    NEW_CADENCES = 3
    """Recurrences, business days and recurrence rules."""
    ORDER_AND_LIMITS = 4


NEWEST = max(Format)

_NEW_CADENCES = {
    "per_recurrence": "scope per_recurrence",
    "business": "a cadence with business days",
    "rrule": "a recurrence rule",
    "quartz": "cron with a list of years or a day such as L-3",
}


class Formats(Queries):
    def current(self) -> int:
        return int(self._db.value("SELECT version FROM duetime_format"))

    def require(self, format: Format, feature: str) -> None:
        """Call before storing what needs that format. It raises while an older runner is live.

        The caller holds the lock on revisions, so that no runner enrols meanwhile.
        """
        if self.current() >= format:
            return
        if older := self._runners_below(format):
            raise UsageError(
                f"{feature} needs the database in format {format}, which the older duetime of"
                f" these live runners would get wrong: {', '.join(older)}. Upgrade them or stop"
                " them first."
            )
        self._db.run("UPDATE duetime_format SET version = :format", format=format)

    def require_for(self, schedules: Iterable[Schedule]) -> None:
        """Call before storing their definitions."""
        needs = {format: (what, s.name) for s in schedules for format, what in _needs_of(s)}
        if needs and self.current() < (format := max(needs)):
            self._db.lock("revisions")
            self.require(format, "{}, on {},".format(*needs[format]))

    def is_known_to_all(self, format: Format) -> bool:
        """Whether every live runner is of a release that has it."""
        return not self._runners_below(format)

    def note_runner(self, id: int) -> None:
        """Record the newest format that an enrolling runner knows. The first release does not."""
        if (format := self.current()) > NEWEST:
            raise StoreError(
                f"the database is now in format {format}, newer than the {NEWEST} that this"
                " duetime knows. Upgrade duetime."
            )
        Metadata(self._db).set_for_runner("format", id, NEWEST)

    def _runners_below(self, format: Format) -> list[str]:
        return self._db.column(
            f"""SELECT name FROM duetime_runners r WHERE id IN ({LIVE_RUNNERS})
                  AND coalesce((SELECT CAST(value AS INTEGER) FROM duetime_facts f
                                WHERE f.name = 'format:' || r.id), 1) < :format ORDER BY name""",
            format=format,
        )


def _needs_of(schedule: Schedule) -> Iterator[tuple[Format, str]]:
    if cadence := _NEW_CADENCES.get(schedule.rule.to_data()["kind"]):
        yield Format.NEW_CADENCES, cadence
    if schedule.after or schedule.limit:
        yield Format.ORDER_AND_LIMITS, "after" if schedule.after else "limit"
    if schedule.on_overlap == "replace":
        yield Format.ORDER_AND_LIMITS, "on_overlap replace"
