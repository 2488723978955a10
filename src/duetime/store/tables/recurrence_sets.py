"""What the recurrences of one schedule share."""

from collections.abc import Iterable

import msgspec

from duetime.model.spread import Stagger
from duetime.store.session import Queries, Row, columns


class RecurrenceSet(Row):
    id: int
    schedule: str
    stagger: int
    rotation: int
    rewake_by: int
    rewake_from: int
    attended_since: int
    attended_at: int
    unseen_at: int

    @property
    def spread(self) -> Stagger:
        return Stagger(self.stagger, self.rotation)


class Head(Row):
    """What a set holds for a planner."""

    schedule: str
    attended_at: int
    wake_at: int | None
    has_unconfirmed: int


_SELECT = f"SELECT {columns(RecurrenceSet.__struct_fields__)} FROM duetime_recurrence_sets"


class RecurrenceSets(Queries):
    def all(self) -> list[RecurrenceSet]:
        return self._db.load(RecurrenceSet, f"{_SELECT} ORDER BY schedule")

    def named(self, schedules: Iterable[str]) -> dict[str, RecurrenceSet]:
        query = f"{_SELECT} WHERE schedule IN_TEXTS(:names)"
        return {s.schedule: s for s in self._db.load(RecurrenceSet, query, names=list(schedules))}

    def get(self, schedule: str) -> RecurrenceSet | None:
        return self.named([schedule]).get(schedule)

    def add(self, schedule: str, spread: Stagger) -> None:
        self._db.run(
            """INSERT INTO duetime_recurrence_sets (schedule, stagger, rotation)
               VALUES (:schedule, :window, :rotation) ON CONFLICT DO NOTHING""",
            schedule=schedule,
            **spread._asdict(),
        )

    def save(self, row: RecurrenceSet) -> None:
        """The caller holds the schedule's cursor."""
        self._db.run(
            """UPDATE duetime_recurrence_sets SET stagger = :stagger, rotation = :rotation,
                   rewake_by = :rewake_by, rewake_from = :rewake_from,
                   attended_since = :attended_since, attended_at = :attended_at,
                   unseen_at = :unseen_at
               WHERE id = :id""",
            **msgspec.structs.asdict(row),
        )

    def heads(self, schedules: Iterable[str]) -> dict[str, Head]:
        heads = self._db.load(
            Head,
            """SELECT schedule, attended_at,
                      (SELECT wake_at FROM duetime_recurrences INDEXED BY duetime_recurrences_due
                       WHERE set_id = s.id AND wake_at IS NOT NULL ORDER BY wake_at LIMIT 1),
                      coalesce((SELECT 1 FROM duetime_recurrences
                                INDEXED BY duetime_recurrences_unconfirmed
                                WHERE set_id = s.id AND unconfirmed > 0 LIMIT 1), 0)
               FROM duetime_recurrence_sets s WHERE schedule IN_TEXTS(:names)""",
            names=list(schedules),
        )
        return {head.schedule: head for head in heads}
