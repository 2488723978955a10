"""The names of the stored schedules, without the cost of reading their definitions."""

from duetime.store.session import Queries


class ScheduleNames(Queries):
    def all(self) -> dict[str, bool]:
        """Every schedule's, with whether it is in force."""
        rows = self._db.rows("SELECT name, revision FROM duetime_schedules")
        return {name: revision is not None for name, revision in rows}
