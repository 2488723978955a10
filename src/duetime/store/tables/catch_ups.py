"""What is owed to targets that were added or moved after planning had passed."""

import msgspec

from duetime.store.session import Queries


class CatchUp(msgspec.Struct, omit_defaults=True):
    """A schedule's instants in one zone, later than `after` and no later than `through`."""

    schedule: str
    zone: str
    after: int
    through: int
    incurred_at: int
    targets: list[tuple[str, int]]
    """Each id, with the time from which it takes part."""
    moved_to: str | None = None
    """The zone in which the targets now get these occurrences."""


_UNPAUSED = """FROM duetime_debts d
              WHERE (SELECT paused_at FROM duetime_schedules WHERE name = d.schedule) IS NULL"""


class CatchUps(Queries):
    def record(self, catch_up: CatchUp) -> None:
        self._db.run(
            "INSERT INTO duetime_debts (schedule, debt) VALUES (:schedule, :catch_up)",
            schedule=catch_up.schedule,
            catch_up=msgspec.json.encode(catch_up).decode(),
        )

    def schedules(self) -> list[str]:
        """The schedules that have catch-ups, and are not paused."""
        return self._db.column(f"SELECT DISTINCT schedule {_UNPAUSED}")

    def take_oldest(self) -> CatchUp | None:
        rows = self._db.rows(
            f"""DELETE FROM duetime_debts WHERE seq = (SELECT seq {_UNPAUSED} ORDER BY seq LIMIT 1)
                RETURNING schedule, debt"""
        )
        for schedule, text in rows:  # A rename changes the column, and leaves the text alone.
            return msgspec.structs.replace(
                msgspec.json.decode(text, type=CatchUp), schedule=schedule
            )
        return None

    def remove(self, schedule: str) -> None:
        self._db.run("DELETE FROM duetime_debts WHERE schedule = :name", name=schedule)
