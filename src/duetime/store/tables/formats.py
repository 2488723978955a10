"""The database's format, which names the oldest release that may use it."""

from collections.abc import Iterable
from enum import IntEnum

from duetime.errors import StoreError, UsageError
from duetime.model.schedule import Schedule
from duetime.store.session import Queries
from duetime.store.tables.metadata import Metadata


class Format(IntEnum):
    """Each is named for what the releases before it would get wrong. The numbers are stored."""

    FIRST = 1
    RENAMES = 2
    NEW_CADENCES = 3
    """Recurrences, business days and recurrence rules."""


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
        older = self._db.column(
            """SELECT name FROM duetime_runners r WHERE heartbeat_at + lease >= NOW()
                 AND coalesce((SELECT CAST(value AS INTEGER) FROM duetime_facts f
                               WHERE f.name = 'format:' || r.id), 1) < :format ORDER BY name""",
            format=format,
        )
        if older:
            raise UsageError(
                f"{feature} needs the database in format {format}, which the older duetime of"
                f" these live runners would get wrong: {', '.join(older)}. Upgrade them or stop"
                " them first."
            )
        self._db.run("UPDATE duetime_format SET version = :format", format=format)

    def require_for(self, schedules: Iterable[Schedule]) -> None:
        """Call before storing their definitions."""
        for schedule in schedules:
            if feature := _NEW_CADENCES.get(schedule.rule.to_data()["kind"]):
                if self.current() < Format.NEW_CADENCES:
                    self._db.lock("revisions")
                    self.require(Format.NEW_CADENCES, f"{feature}, on {schedule.name},")
                return

    def note_runner(self, id: int) -> None:
        """Record the newest format that an enrolling runner knows. The first release does not."""
        if (format := self.current()) > NEWEST:
            raise StoreError(
                f"the database is now in format {format}, newer than the {NEWEST} that this"
                " duetime knows. Upgrade duetime."
            )
        self._db.run(
            """DELETE FROM duetime_facts WHERE name IN (
                   SELECT name FROM duetime_facts WHERE name > 'format:' AND name < 'format;'
                     AND name NOT IN (SELECT 'format:' || id FROM duetime_runners)
                   FOR UPDATE SKIP LOCKED)"""
        )
        Metadata(self._db).set(f"format:{id}", NEWEST)
