"""Removing old history. It walks the table in row order, and so needs no index of its own."""

from duetime.model.identity import is_extra
from duetime.store.indexes import IS_SCHEDULED, state_in, unlocked_seqs
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State


class AgedFiring(Row):
    seq: int
    queue: str
    occurrence_key: int
    instant: int
    state: int
    created_at: int
    finished_at: int | None


class Pruning(Queries):
    def window(self, after: int, limit: int) -> list[AgedFiring]:
        return self._db.load(
            AgedFiring,
            f"""SELECT {columns(AgedFiring.__struct_fields__)} FROM duetime_firings
                WHERE seq > :after ORDER BY seq LIMIT :limit""",
            after=after,
            limit=limit,
        )

    def last_keys(self, queue: str, count: int) -> set[int]:
        """The keys of a schedule's last few occurrences, and of any extra firings among them."""
        keys: set[int] = set()
        below = (1 << 63) - 1
        while count:
            below = self._db.value(
                f"""SELECT max(slot) FROM duetime_firings
                    WHERE lane = :queue AND slot < :below AND {IS_SCHEDULED}""",
                queue=queue,
                below=below,
            )
            if below is None:
                break
            keys.add(below)
            count -= not is_extra(below) or len(keys) > 100
        return keys

    def delete(self, seqs: list[int], marks: dict[str, int]) -> None:
        """`marks` holds, by schedule, the newest instant among those deleted."""
        deleted = self._db.column(
            f"""DELETE FROM duetime_firings WHERE {unlocked_seqs(self._db)}
                AND {state_in(State.COMPLETED, State.FAILED, State.SKIPPED, State.CANCELLED)}
                RETURNING seq""",
            seqs=seqs,
        )
        self._db.run("DELETE FROM duetime_attempts WHERE firing IN_INTS(:seqs)", seqs=deleted)
        self._db.run(
            """UPDATE duetime_schedules SET pruned_through = n.mark
               FROM ROWS(:rows, lane TEXT, mark BIGINT) n
               WHERE name = n.lane AND (pruned_through IS NULL OR pruned_through < n.mark)""",
            rows=list(marks.items()),
        )
