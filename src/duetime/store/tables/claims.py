"""Finding due firings and claiming them.

Some conditions look redundant. `state BETWEEN 1 AND 3 AND state = 2` names a partial index in the
words that SQLite needs, and `state = (SELECT 1)` hides a constant from PostgreSQL, which on stale
statistics would choose the wrong index with it. The plans are tested.
"""

from collections.abc import Iterable, Sequence

from duetime.model.identity import Origin
from duetime.model.policies import SUSPECT_AFTER_CRASHES
from duetime.store.indexes import BUSY, PARKED, READY, RUNNING, leaps
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State
from duetime.store.tables.schedules import Schedules


class Claim(Row):
    """A firing, with all that it takes to run it. `attempts` does not count the coming one."""

    seq: int
    queue: str
    occurrence_key: int
    hash: int
    target: str
    instant: int
    due_at: int
    origin: int
    state: int
    attempts: int
    crashes: int
    revision: int | None
    zone: str | None
    payload: str | None
    revived_at_attempt: int | None
    elevated: int | None
    trace: str | None

    @property
    def is_first_try(self) -> bool:
        return self.state == State.NEW and self.origin == Origin.PLANNED


class Blockers(Row):
    """What stands in the way of a schedule's firings for one target."""

    queue: str
    target: str
    running: int | None
    """The row of a firing that is running."""
    first_retry: int | None
    first_parked: int | None

    def block(self, instant: int) -> bool:
        earlier = (first for first in (self.first_retry, self.first_parked) if first is not None)
        return self.running is not None or any(first < instant for first in earlier)


class HeldClaim(Row):
    """A running firing, as one that its runner may have lost."""

    seq: int
    queue: str
    occurrence_key: int
    target: str
    revision: int | None
    crashes: int
    token: int


_CLAIM = columns(Claim.__struct_fields__, "f.")
_READY_QUEUES = leaps("lanes", "lane", READY)
_SAME_TARGET = "b.lane = n.lane AND b.hash = n.hash AND b.target = n.target"
_FIRST_IN_STATE = f"""FROM {BUSY} AND {_SAME_TARGET} AND b.state = (SELECT {{}})
                      ORDER BY b.instant LIMIT 1"""


class Claims(Queries):
    def waits(self) -> list[tuple[str, int]]:
        """For each queue that is switched on, how long until its next firing is ready."""
        return self._db.rows(
            f"""{_READY_QUEUES}
                SELECT lane, (SELECT f.ready_at FROM {READY} AND f.lane = lanes.lane
                              ORDER BY f.ready_at LIMIT 1) - NOW()
                FROM lanes WHERE lane IS NOT NULL AND coalesce(
                    (SELECT paused_at IS NULL AND enabled = 1 FROM duetime_schedules
                     WHERE name = lanes.lane), true) OFTEN"""
        )

    def ready(self, queues: list[str], each: int, *, with_suspects: bool) -> list[Claim]:
        """Lock the `each` firings of every queue that have been ready longest."""
        wanted = "" if with_suspects else f"AND f.crashes < {SUSPECT_AFTER_CRASHES}"
        head = f"""{READY} AND f.lane = l.lane AND f.ready_at <= NOW() {wanted}
                   ORDER BY f.ready_at, f.seq LIMIT :each"""
        if self._db.is_postgres:
            query = f"""SELECT head.* FROM ROWS(:queues, lane TEXT) l,
                        LATERAL (SELECT {_CLAIM} FROM {head} FOR UPDATE SKIP LOCKED) head
                        OFTEN"""
        else:
            query = f"""SELECT {_CLAIM} FROM ROWS(:queues, lane TEXT) l CROSS JOIN duetime_firings f
                        WHERE f.seq IN (SELECT f.seq FROM {head})"""
        return self._db.load(Claim, query, queues=[(queue,) for queue in queues], each=each)

    def by_seq(self, seqs: list[int]) -> list[Claim]:
        query = f"SELECT {_CLAIM} FROM duetime_firings f WHERE f.seq IN_INTS(:seqs) ORDER BY seq"
        return self._db.load(Claim, query, seqs=seqs)

    def blockers(self, targets: Sequence[tuple[str, int, str]]) -> list[Blockers]:
        """For each (queue, hash, target) that has any. Call with the schedules locked."""
        return self._db.load(
            Blockers,
            f"""SELECT n.lane, n.target, (SELECT b.seq {_FIRST_IN_STATE.format(2)}),
                       (SELECT b.instant {_FIRST_IN_STATE.format(1)}),
                       (SELECT b.instant {_FIRST_IN_STATE.format(3)})
                FROM ROWS(:rows, lane TEXT, hash INTEGER, target TEXT) n
                WHERE (SELECT 1 FROM {BUSY} AND {_SAME_TARGET} LIMIT 1) = 1 OFTEN""",
            rows=list(targets),
        )

    def count_running(self, queue: str) -> int:
        query = f"SELECT count(*) FROM {RUNNING} AND b.lane = :queue"
        return int(self._db.value(query, queue=queue))

    def start(self, seqs: list[int], runner: int, token: int) -> None:
        self._db.run(
            """UPDATE duetime_firings SET state = 2, attempts = attempts + 1, runner = :runner,
                   token = :token, started_at = NOW()
               WHERE seq IN_INTS(:seqs) OFTEN""",
            seqs=seqs,
            runner=runner,
            token=token,
        )

    def park(self, seqs: list[int]) -> None:
        self._db.run("UPDATE duetime_firings SET state = 3 WHERE seq IN_INTS(:seqs)", seqs=seqs)

    def skip(self, seqs: list[int], reason: str) -> None:
        self._db.run(
            """UPDATE duetime_firings SET state = 7, reason = :reason, finished_at = NOW()
               WHERE seq IN_INTS(:seqs)""",
            seqs=seqs,
            reason=reason,
        )

    def release(self, queues: Iterable[str], seqs: list[int]) -> bool:
        """Unpark the oldest firing behind each of these, which have just left the way.

        Parking happens under the schedule's lock too, so none can slip in unseen.
        """
        names = list(queues)
        Schedules(self._db).lock(names)
        any_parked = self._db.rows(
            f"""SELECT 1 FROM ROWS(:queues, lane TEXT) n
                WHERE (SELECT 1 FROM {PARKED} AND f.lane = n.lane LIMIT 1) = 1
                LIMIT 1 OFTEN""",
            queues=[(queue,) for queue in names],
        )
        if any_parked:
            self._db.run(
                f"""UPDATE duetime_firings
                    SET state = CASE WHEN started_at IS NULL THEN 0 ELSE 1 END
                    WHERE state + 0 = 3 AND seq IN (
                        SELECT (SELECT b.seq {_FIRST_IN_STATE.format(3)})
                        FROM duetime_firings n WHERE n.seq IN_INTS(:seqs))""",
                seqs=seqs,
            )
        return bool(any_parked)

    def held_by(self, runner: int) -> list[HeldClaim]:
        return self._db.load(
            HeldClaim,
            f"""SELECT seq, lane, slot, target, revision, crashes, token FROM {BUSY}
                AND b.state = 2 AND runner = :runner""",
            runner=runner,
        )

    def abandoned(self) -> list[HeldClaim]:
        """Those whose runner is no longer there."""
        return self._db.load(
            HeldClaim,
            f"""SELECT seq, lane, slot, target, revision, crashes, token FROM {BUSY}
                AND b.state = 2 AND runner NOT IN (SELECT id FROM duetime_runners)""",
        )

    def completed_by(self, runner: int, seqs: list[int]) -> set[int]:
        query = """SELECT seq FROM duetime_firings
                   WHERE seq IN_INTS(:seqs) AND state + 0 = 4 AND runner = :runner"""
        return set(self._db.column(query, seqs=seqs, runner=runner))

    def standing(self, seqs: list[int]) -> list[tuple[int, int | None, str | None]]:
        """Each row's token now, and who has asked to cancel it."""
        query = "SELECT seq, token, cancelled_by FROM duetime_firings WHERE seq IN_INTS(:seqs)"
        return self._db.rows(query, seqs=seqs)
