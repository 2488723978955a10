"""How far planning has come, for each schedule and zone."""

from collections.abc import Sequence
from typing import NamedTuple

from duetime.model.schedule import Schedule
from duetime.store.session import Queries, Row

OWN_ZONE = ""
"""The cursor of a schedule that is read in its own zone, not in its targets'."""


class Cursor(Row):
    schedule: str
    zone: str
    through: int
    wake_at: int | None

    def serves(self, schedule: Schedule) -> bool:
        """A deploy may change `tz` to or from `target`. The cursors of the other kind then rest.

        So do all of a follower's, since its firings come from its upstream's.
        """
        return not schedule.after and schedule.follows_targets == (self.zone != OWN_ZONE)


_SELECT = "SELECT schedule, zone, planned_through, wake_at FROM duetime_cursors c"
_FILTER = """planned_through < :until AND NOT (schedule IN_TEXTS(:except_for)) AND 1 = (
    SELECT 1 FROM duetime_declarations d WHERE d.runner = :runner AND d.schedule = c.schedule)"""


class CursorFilter(NamedTuple):
    """The cursors that one planner moves: those of its runner's schedules, as far as `until`."""

    runner: int
    until: int
    except_for: list[str]


class Cursors(Queries):
    def next_wake_in(self, cursor_filter: CursorFilter) -> int | None:
        wait: int | None = self._db.value(
            f"""SELECT wake_at - NOW() FROM duetime_cursors c
                WHERE wake_at IS NOT NULL AND {_FILTER} ORDER BY wake_at LIMIT 1""",
            **cursor_filter._asdict(),
        )
        return wait

    def lock_due(self, cursor_filter: CursorFilter, limit: int) -> list[Cursor]:
        """The earliest first."""
        return self._db.load(
            Cursor,
            f"""{_SELECT} WHERE wake_at <= NOW() AND {_FILTER}
                ORDER BY wake_at LIMIT :limit FOR UPDATE SKIP LOCKED""",
            **cursor_filter._asdict(),
            limit=limit,
        )

    def of(self, schedule: str) -> list[Cursor]:
        query = f"{_SELECT} WHERE schedule = :schedule ORDER BY zone"
        return self._db.load(Cursor, query, schedule=schedule)

    def hold(self, schedules: list[str]) -> None:
        """Wait for their planners, and keep them out. `now` is then past all that they planned."""
        query = f"{_SELECT} WHERE schedule IN_TEXTS(:names) ORDER BY schedule, zone FOR UPDATE"
        self._db.value(f"SELECT count(*) FROM ({query}) held", names=schedules)
        self._db.refresh_now()

    def try_to_hold(self, schedule: str, zone: str) -> Cursor | None:
        """None if another has it."""
        query = f"{_SELECT} WHERE schedule = :schedule AND zone = :zone FOR UPDATE SKIP LOCKED"
        return next(iter(self._db.load(Cursor, query, schedule=schedule, zone=zone)), None)

    def in_the_future(self, margin: int) -> list[Cursor]:
        query = f"{_SELECT} WHERE planned_through > NOW() + :margin"
        return self._db.load(Cursor, query, margin=margin)

    def move(self, cursors: Sequence[Cursor]) -> None:
        self._db.run(
            """UPDATE duetime_cursors SET planned_through = n.through, wake_at = n.wake_at
               FROM ROWS(:rows, schedule TEXT, zone TEXT, through BIGINT, wake_at BIGINT) n
               WHERE duetime_cursors.schedule = n.schedule AND duetime_cursors.zone = n.zone
                 AND duetime_cursors.schedule IN_TEXTS(:names)""",
            rows=list(cursors),
            names=list({cursor.schedule for cursor in cursors}),
        )

    def ensure(self, keys: Sequence[tuple[str, str]], through: int) -> None:
        """Give each (schedule, zone) a cursor at `through`, unless it has one."""
        if keys:
            self._db.run(
                """INSERT INTO duetime_cursors SELECT schedule, zone, :through, :through
                   FROM ROWS(:rows, schedule TEXT, zone TEXT) n WHERE true
                   ON CONFLICT DO NOTHING""",
                rows=sorted(keys),
                through=through,
            )

    def wake(self, schedules: list[str]) -> None:
        """Have the planner look again, since what comes next may have changed.

        Even a cursor that is due: a planner may be holding it, about to put it to sleep.
        """
        query = "UPDATE duetime_cursors SET wake_at = NOW() WHERE schedule IN_TEXTS(:names)"
        self._db.run(query, names=schedules)

    def remove(self, schedule: str) -> None:
        self._db.run("DELETE FROM duetime_cursors WHERE schedule = :name", name=schedule)
