"""Finding due firings, claiming them, and parking those that must wait for another."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from duetime.model.identity import Origin, firing_id
from duetime.model.lateness import ITS_REPLACEMENT
from duetime.model.policies import SUSPECT_AFTER_CRASHES
from duetime.store.indexes import BUSY, PARKED, READY, RUNNING, leaps, state_in, unlocked_seqs
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State


class QueuedTarget(NamedTuple):
    """One target of one schedule. Overlap is judged among the firings that share it."""

    queue: str
    hash: int
    target: str


class QueueHead(Row):
    """When a queue's first waiting firing is ready, and how long that is from now."""

    queue: str
    ready_at: int
    wait: int


class _Firing(Row):
    seq: int
    queue: str
    occurrence_key: int
    hash: int
    target: str
    revision: int | None
    crashes: int
    planned_as: str | None
    instant: int

    @property
    def id(self) -> str:
        return firing_id(self.seq, self.planned_as or self.queue, self.occurrence_key, self.target)

    @property
    def queued_target(self) -> QueuedTarget:
        return QueuedTarget(self.queue, self.hash, self.target)


class Claim(_Firing):
    """A firing as it was just before it was claimed, with all that it takes to run it."""

    due_at: int
    origin: int
    state: int
    attempts: int
    zone: str | None
    payload: str | None
    revived_at_attempt: int | None
    elevated: int | None
    trace: str | None
    upstream: str | None
    runner: int | None
    """The last one that claimed it."""

    @property
    def was_handed_back(self) -> bool:
        return self.state == State.NEW and self.runner is not None

    @property
    def is_first_try(self) -> bool:
        return self.state == State.NEW and self.origin == Origin.PLANNED

    @property
    def order(self) -> tuple[int, int]:
        return self.instant, self.seq

    @property
    def may_replace(self) -> bool:
        """A retry has begun already, and a replay or a backfill is no newer than what it meets."""
        return self.state == State.NEW and self.origin in (Origin.PLANNED, Origin.BY_HAND)

    @property
    def is_suspect(self) -> bool:
        """Whether it has been in so many crashes that it may be their cause."""
        return self.crashes >= SUSPECT_AFTER_CRASHES


class Unstarted(Row):
    seq: int
    instant: int


class HeldClaim(_Firing):
    """A firing that is stored as running."""

    token: int


class ClaimStatus(Row):
    """Who has a firing now."""

    seq: int
    state: State
    runner: int | None
    token: int | None
    cancelled_by: str | None

    def is_completed_by(self, runner: int) -> bool:
        return self.state == State.COMPLETED and self.runner == runner


class Blockers(Row):
    """The unfinished firings that stand in the way of others for the same target."""

    queue: str
    target: str
    running_seq: int | None
    running_on: int | None
    """The runner that has claimed that firing."""
    first_retry_instant: int | None
    first_parked_instant: int | None
    first_parked_seq: int | None

    def blocks(self, instant: int) -> bool:
        waiting = (self.first_retry_instant, self.first_parked_instant)
        is_behind = any(first is not None and first < instant for first in waiting)
        return self.running_seq is not None or is_behind


_NEWEST_READY = 6_000
"""The most that a fan-out has ready at a time, unless it is a follower's."""
_CLAIM = columns(Claim.__struct_fields__, "f.")
_HELD = f"SELECT {columns(HeldClaim.__struct_fields__)} FROM {RUNNING}"
_FROM_FLOOR = f"{READY} AND f.lane = q.lane AND f.ready_at >= q.floor"
_IS_SWITCHED_ON = """coalesce((SELECT paused_at IS NULL AND enabled = 1 FROM duetime_schedules
                               WHERE name = queues.lane), true)"""
_SAME_TARGET = f"{BUSY} AND b.lane = n.lane AND b.hash = n.hash AND b.target = n.target"


def _of_first(state: State, column: str) -> str:
    # As a subquery, the state cannot lead PostgreSQL to another index when statistics are stale.
    return f"""(SELECT b.{column} FROM {_SAME_TARGET} AND b.state = (SELECT {state})
                ORDER BY b.instant LIMIT 1)"""


class Claims(Queries):
    def queue_heads(self) -> list[QueueHead]:
        """For each queue that is switched on and has a firing waiting."""
        return self._db.load(
            QueueHead,
            f"""SELECT lane, first, first - NOW() FROM (
                    {leaps("queues", "lane", READY)}
                    SELECT lane, (SELECT f.ready_at FROM {READY} AND f.lane = queues.lane
                                  ORDER BY f.ready_at LIMIT 1) AS first
                    FROM queues WHERE lane IS NOT NULL AND {_IS_SWITCHED_ON}) heads""",
        )

    def queue_heads_from(self, floors: list[tuple[str, int]]) -> list[QueueHead]:
        """The same for these queues, leaving out what was ready before each one's floor."""
        return self._db.load(
            QueueHead,
            f"""SELECT lane, first, first - NOW() FROM (
                    SELECT lane, (SELECT f.ready_at FROM {_FROM_FLOOR}
                                  ORDER BY f.ready_at LIMIT 1) AS first
                    FROM ROWS(:floors, lane TEXT, floor BIGINT) q) queues
                WHERE first IS NOT NULL AND {_IS_SWITCHED_ON}""",
            floors=floors,
        )

    def lock_ready(
        self, floors: list[tuple[str, int]], each: int, *, with_suspects: bool
    ) -> list[Claim]:
        """Lock the `each` firings of every queue that have been ready longest, from its floor."""
        queues = "ROWS(:floors, lane TEXT, floor BIGINT) q"
        wanted = "" if with_suspects else f"AND f.crashes < {SUSPECT_AFTER_CRASHES}"
        head = f"""{_FROM_FLOOR} AND f.ready_at <= NOW() {wanted}
                   ORDER BY f.ready_at, f.seq LIMIT :each"""
        if self._db.is_postgres:
            query = f"""SELECT head.* FROM {queues},
                        LATERAL (SELECT {_CLAIM} FROM {head} FOR UPDATE SKIP LOCKED) head"""
        else:
            query = f"""SELECT {_CLAIM} FROM {queues} CROSS JOIN duetime_firings f
                        WHERE f.seq IN (SELECT f.seq FROM {head})"""
        return self._db.load(Claim, query, floors=floors, each=each)

    def by_seq(self, seqs: list[int]) -> list[Claim]:
        query = f"SELECT {_CLAIM} FROM duetime_firings f WHERE f.seq IN_INTS(:seqs) ORDER BY seq"
        return self._db.load(Claim, query, seqs=seqs)

    def blockers(self, targets: Iterable[tuple[str, int, str]]) -> list[Blockers]:
        """For each of these queued targets that has any."""
        if not (rows := list(targets)):
            return []
        return self._db.load(
            Blockers,
            f"""SELECT n.lane, n.target,
                       {_of_first(State.RUNNING, "seq")}, {_of_first(State.RUNNING, "runner")},
                       {_of_first(State.RETRYABLE, "instant")},
                       {_of_first(State.PARKED, "instant")}, {_of_first(State.PARKED, "seq")}
                FROM ROWS(:rows, lane TEXT, hash INTEGER, target TEXT) n
                WHERE (SELECT 1 FROM {_SAME_TARGET} LIMIT 1) = 1""",
            rows=rows,
        )

    def replace(self, successors: Sequence[Claim], *, spare_running: bool = False) -> None:
        """Cancel what is unfinished and older, for the same targets. A running one is only asked.

        A replay or a backfill that has not begun keeps its place.
        """
        if not successors:
            return
        is_running = f"state = {State.RUNNING}"
        older = f"""SELECT b.seq AS id, n.actor
                    FROM ROWS(:rows, lane TEXT, hash INTEGER, target TEXT, instant BIGINT,
                              id BIGINT, actor TEXT) n
                    CROSS JOIN {_SAME_TARGET} AND (b.instant, b.seq) < (n.instant, n.id)
                      AND b.cancelled_by IS NULL {f"AND NOT {is_running}" if spare_running else ""}
                      AND (b.started_at IS NOT NULL
                           OR b.origin IN ({Origin.PLANNED}, {Origin.BY_HAND}))"""
        rows = [
            (*c.queued_target, c.instant, c.seq, f"{ITS_REPLACEMENT}, {c.id}") for c in successors
        ]
        if not (found := self._db.rows(older, rows=rows)):
            return
        self._db.run(
            f"""UPDATE duetime_firings SET cancelled_by = n.actor,
                    state = CASE WHEN {is_running} THEN state ELSE {State.CANCELLED} END,
                    reason = CASE WHEN NOT {is_running} THEN 'cancelled by ' || n.actor END,
                    finished_at = CASE WHEN NOT {is_running} THEN NOW() END
                FROM ROWS(:rows, id BIGINT, actor TEXT) n
                WHERE {unlocked_seqs(self._db)} AND seq = n.id
                  AND {state_in(State.RETRYABLE, State.RUNNING, State.PARKED)}""",
            rows=found,
            seqs=[seq for seq, _ in found],
        )

    def waiting_behind(self, queue: str, hashes: list[int]) -> list[Claim]:
        """Those that are parked or have lately become ready, for targets with these hashes."""
        return self._db.load(
            Claim,
            f"""SELECT * FROM (
                    SELECT {_CLAIM} FROM {READY} AND f.lane = :queue AND f.ready_at <= NOW()
                    ORDER BY f.ready_at DESC LIMIT {_NEWEST_READY}) newest
                WHERE hash IN_INTS(:hashes)
                UNION ALL
                SELECT {_CLAIM.replace("f.", "b.")} FROM {BUSY} AND b.lane = :queue
                    AND b.hash IN_INTS(:hashes) AND {state_in(State.PARKED)}""",
            queue=queue,
            hashes=hashes,
        )

    def count_running(self, queue: str) -> int:
        query = f"SELECT count(*) FROM {RUNNING} AND b.lane = :queue"
        return int(self._db.value(query, queue=queue))

    def start(self, seqs: list[int], runner: int, token: int) -> None:
        self._db.run(
            f"""UPDATE duetime_firings SET state = {State.RUNNING}, attempts = attempts + 1,
                    runner = :runner, token = :token, started_at = NOW(), reason = NULL
                WHERE seq IN_INTS(:seqs)""",
            seqs=seqs,
            runner=runner,
            token=token,
        )

    def skip(self, seqs: list[int], reason: str) -> None:
        self._db.run(
            f"""UPDATE duetime_firings
                SET state = {State.SKIPPED}, reason = :reason, finished_at = NOW()
                WHERE seq IN_INTS(:seqs)""",
            seqs=seqs,
            reason=reason,
        )

    def unstarted_through(self, queue: str, instant: int) -> list[Unstarted]:
        """Lock the first tries that are ready, of this instant and earlier ones."""
        return self._db.load(
            Unstarted,
            f"""SELECT seq, instant FROM {READY} AND f.lane = :queue AND f.ready_at <= NOW()
                    AND {state_in(State.NEW)} AND origin + 0 = {Origin.PLANNED}
                    AND instant <= :instant
                FOR UPDATE SKIP LOCKED""",
            queue=queue,
            instant=instant,
        )

    def park(self, seqs: list[int]) -> None:
        query = f"UPDATE duetime_firings SET state = {State.PARKED} WHERE seq IN_INTS(:seqs)"
        self._db.run(query, seqs=seqs)

    def unpark(self, targets: Iterable[QueuedTarget]) -> int:
        """Make each target's oldest parked firing ready, if nothing blocks it any longer."""
        seqs = [
            each.first_parked_seq
            for each in self.blockers(set(targets))
            if each.first_parked_instant is not None and not each.blocks(each.first_parked_instant)
        ]
        query = f"""UPDATE duetime_firings SET state =
                        CASE WHEN started_at IS NULL THEN {State.NEW} ELSE {State.RETRYABLE} END
                    WHERE {unlocked_seqs(self._db)} AND {state_in(State.PARKED)}"""
        return self._db.run(query, seqs=seqs) if seqs else 0

    def has_parked(self, queues: Iterable[str]) -> bool:
        query = f"""SELECT 1 FROM ROWS(:queues, lane TEXT) q
                    WHERE (SELECT 1 FROM {PARKED} AND f.lane = q.lane LIMIT 1) = 1 LIMIT 1"""
        return bool(self._db.rows(query, queues=[(queue,) for queue in queues]))

    def parked(self, after: tuple[str, int], limit: int) -> list[Claim]:
        """A page of all the parked firings, in the order of (queue, seq)."""
        query = f"""SELECT {_CLAIM} FROM {PARKED} AND (f.lane, f.seq) > (:queue, :seq)
                    ORDER BY f.lane, f.seq LIMIT :limit"""
        return self._db.load(Claim, query, queue=after[0], seq=after[1], limit=limit)

    def held_by(self, runner: int) -> list[HeldClaim]:
        return self._db.load(HeldClaim, f"{_HELD} AND runner = :runner", runner=runner)

    def abandoned(self) -> list[HeldClaim]:
        """Those whose runner is no longer there."""
        query = f"{_HELD} AND runner NOT IN (SELECT id FROM duetime_runners)"
        return self._db.load(HeldClaim, query)

    def statuses(self, seqs: list[int]) -> dict[int, ClaimStatus]:
        query = f"""SELECT {columns(ClaimStatus.__struct_fields__)} FROM duetime_firings
                    WHERE seq IN_INTS(:seqs)"""
        return {row.seq: row for row in self._db.load(ClaimStatus, query, seqs=seqs)}
