"""Removing old history. It walks the table in row order, and so needs no index of its own."""

from duetime.model.identity import is_extra
from duetime.store.indexes import IS_SCHEDULED, IS_TIMER, state_in, unlocked_seqs
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State

_MAY_GO = state_in(State.COMPLETED, State.FAILED, State.SKIPPED, State.CANCELLED)


class AgedFiring(Row):
    seq: int
    queue: str
    occurrence_key: int
    instant: int


class Window(Row):
    """Some rows that follow one another."""

    size: int
    last_seq: int | None
    first_made_at: int | None


class Pruning(Queries):
    def window(self, after: int, limit: int) -> Window:
        query = """SELECT count(*), max(seq), min(created_at) FROM (
                       SELECT seq, created_at FROM duetime_firings
                       WHERE seq > :after ORDER BY seq LIMIT :limit) firings"""
        return self._db.load(Window, query, after=after, limit=limit)[0]

    def aged(self, after: int, through: int, completed: int, finished: int) -> list[AgedFiring]:
        """Those among these rows that completed, or otherwise finished, before the given time."""
        before = f"""CASE WHEN state = {State.COMPLETED} THEN CAST(:completed AS BIGINT)
                          ELSE :finished END"""
        # A coming instant that was fired by hand must stay until the planner has passed it.
        return self._db.load(
            AgedFiring,
            f"""SELECT {columns(AgedFiring.__struct_fields__)} FROM duetime_firings
                WHERE seq > :after AND seq <= :through AND {_MAY_GO} AND finished_at < {before}
                    AND ({IS_TIMER} OR instant < {before})""",
            after=after,
            through=through,
            completed=completed,
            finished=finished,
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
        self._db.run(
            f"""DELETE FROM duetime_firings WHERE {unlocked_seqs(self._db)}
                AND {_MAY_GO}""",
            seqs=seqs,
        )
        self._db.run(
            """DELETE FROM duetime_attempts WHERE firing IN_INTS(:seqs)
               AND (SELECT 1 FROM duetime_firings WHERE seq = firing) IS NULL""",
            seqs=seqs,
        )
        self._db.run(
            """UPDATE duetime_schedules SET pruned_through = n.mark
               FROM ROWS(:rows, lane TEXT, mark BIGINT) n
               WHERE name = n.lane AND (pruned_through IS NULL OR pruned_through < n.mark)""",
            rows=list(marks.items()),
        )
