"""Making firings, and what operators do to those that are not running."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from duetime.model.identity import Origin
from duetime.model.planning import Occurrence
from duetime.store.indexes import (
    IS_BUSY,
    IS_READY,
    IS_SCHEDULED,
    IS_UNFINISHED,
    PARKED,
    READY,
    RELEASED_SINCE,
    TROUBLED,
    state_in,
    unfinished,
)
from duetime.store.session import Queries, columns
from duetime.store.states import State
from duetime.store.tables.claims import Claims, QueuedTarget
from duetime.store.tables.occurrences import Extent
from duetime.store.tables.renames import Renames
from duetime.store.tables.targets import TargetRow
from duetime.store.tables.uncounted import NewList, Uncounted

_UNSTARTED = f"""seq IN (
    SELECT seq FROM duetime_firings WHERE lane = :queue AND {IS_READY}
    UNION ALL
    SELECT seq FROM duetime_firings WHERE lane = :queue AND state = {State.PARKED})"""
_PENDING = (State.NEW, State.RETRYABLE, State.PARKED)
_FROM_THE_PLANNER = f"{IS_SCHEDULED} AND origin <= {Origin.REPLAYED}"


class NewFiring(NamedTuple):
    queue: str
    occurrence_key: int
    hash: int
    target: str
    instant: int
    due_at: int
    ready_at: int
    origin: int
    revision: int
    zone: str
    payload: str | None

    @classmethod
    def of(cls, occurrence: Occurrence, target: TargetRow | None = None) -> Self:
        schedule, revision, zone, instant, occurrence_key, origin = occurrence
        hash, id, data = (target.hash, target.id, target.data) if target else (0, "", None)
        if target and not schedule.follows_targets:
            zone = target.zone
        due_at = schedule.due_at(instant, id)
        times = instant, due_at, due_at
        return cls(schedule.name, occurrence_key, hash, id, *times, origin, revision, zone, data)

    def no_later_than(self, time: int) -> Self:
        return self._replace(due_at=min(self.due_at, time), ready_at=min(self.ready_at, time))


class Firings(Queries):
    def insert(self, firings: Sequence[NewFiring]) -> list[int]:
        """Returns the rows made. The unique key turns away an instant that is already taken."""
        return [seq for (seq,) in self._insert(firings, "seq")]

    def insert_counted(
        self,
        firings: Sequence[NewFiring],
        *,
        upstream: str | None = None,
        skipped: str | None = None,
    ) -> list[int]:
        """As `insert`, for occurrences that have a record. With a reason, they begin as skipped."""
        made = defaultdict(list)
        rows = self._insert(firings, "seq, lane, slot, instant, target, origin", upstream, skipped)
        for seq, queue, key, instant, target, origin in rows:
            made[queue, key, instant, Extent.SOME if target else Extent.of_all(origin)].append(seq)
        Uncounted(self._db).add(
            NewList(queue, key, instant, seqs, extent)
            for (queue, key, instant, extent), seqs in made.items()
        )
        return [seq for seq, *_ in rows]

    def _insert(
        self,
        firings: Sequence[NewFiring],
        returning: str,
        upstream: str | None = None,
        skipped: str | None = None,
    ) -> list[tuple[Any, ...]]:
        if not firings:
            return []
        is_new = Renames(self._db).unless_fired_before("n.lane", "n.slot", "n.hash", "n.target")
        ending = f"{State.SKIPPED}, NOW()" if skipped else f"{State.NEW}, NULL"
        return self._db.rows(
            f"""INSERT INTO duetime_firings ({columns(NewFiring._fields)},
                                             created_at, upstream, reason, state, finished_at)
                SELECT n.*, NOW(), CAST(:upstream AS TEXT), CAST(:reason AS TEXT), {ending}
                FROM ROWS(:rows, lane TEXT, slot BIGINT, hash INTEGER, target TEXT, instant BIGINT,
                          due_at BIGINT, ready_at BIGINT, origin SMALLINT, revision BIGINT,
                          zone TEXT, payload TEXT) n
                WHERE {is_new} ON CONFLICT (lane, slot, hash, target) WHERE {IS_SCHEDULED}
                DO NOTHING RETURNING {returning}""",
            rows=list(firings),
            upstream=upstream,
            reason=self._db.storable(skipped),
        )

    def states_of(
        self, queue: str, wanted: list[tuple[int, int, str]]
    ) -> dict[tuple[int, str], State]:
        """By occurrence key and target, for each (key, hash, target) that has a firing."""
        rows = self._db.rows(
            f"""SELECT slot, target, (
                    SELECT state FROM duetime_firings WHERE lane = :queue AND slot = n.slot
                      AND hash = n.hash AND target = n.target AND {IS_SCHEDULED})
                FROM ROWS(:rows, slot BIGINT, hash INTEGER, target TEXT) n""",
            queue=queue,
            rows=wanted,
        )
        return {(key, target): State(state) for key, target, state in rows if state is not None}

    def unfinished(self, queue: str) -> list[tuple[int, int, int, int]]:
        """The row, occurrence key, instant and origin of each."""
        return self._db.rows(unfinished("seq, slot, instant, origin"), queue=queue)

    def dead_of(self, queue: str, key: int) -> list[int]:
        query = f"""SELECT seq FROM {TROUBLED} AND f.state = {State.DEAD} AND f.lane = :queue
                    AND f.slot + 0 = :key"""
        return self._db.column(query, queue=queue, key=key)

    def backlog(self, queue: str, limit: int, *, with_parked: bool) -> int:
        """How many are due and not yet started, counted no further than `limit` of each kind."""
        due, parked = self._db.rows(
            f"""SELECT (SELECT count(*) FROM (
                            SELECT 1 FROM {READY} AND lane = :queue AND ready_at <= NOW()
                            ORDER BY ready_at DESC LIMIT :limit) due),
                       (SELECT count(*) FROM (
                            SELECT 1 FROM {PARKED} AND lane = :queue
                            LIMIT :parked_limit) parked)""",
            queue=queue,
            limit=limit,
            parked_limit=limit if with_parked else 0,
        )[0]
        return int(due + parked)

    def end_unstarted(
        self, queue: str, state: State, reason: str, *, targets: list[str] | None = None
    ) -> int:
        """End a schedule's pending firings, or those of some of its targets."""
        return self._db.run(
            f"""UPDATE duetime_firings SET state = :state, reason = :reason, finished_at = NOW()
                WHERE {_UNSTARTED} AND {state_in(*_PENDING)}
                {"" if targets is None else "AND target || '' IN_TEXTS(:targets)"}""",
            queue=queue,
            state=state,
            reason=reason,
            targets=targets,
        )

    def skip_released_since(self, queue: str, time: int, reason: str) -> None:
        """Of a follower, the later instants that its upstream has released since that time."""
        self._db.run(
            f"""UPDATE duetime_firings
                SET state = {State.SKIPPED}, reason = :reason, finished_at = NOW()
                WHERE {_UNSTARTED} AND {RELEASED_SINCE}""",
            queue=queue,
            time=time,
            reason=self._db.storable(reason),
        )

    def cancel(self, seq: int, actor: str) -> State | None:
        """Returns the firing's state afterwards, or None if it had already ended.

        A running firing stays running: its runner sees the request, and stops the work.
        """
        uncounted = Uncounted(self._db)
        uncounted.add_again([seq], State.DEAD)
        is_running = f"state = {State.RUNNING}"
        rows = self._db.rows(
            f"""UPDATE duetime_firings SET cancelled_by = :actor,
                    state = CASE WHEN {is_running} THEN state ELSE {State.CANCELLED} END,
                    reason = CASE WHEN {is_running} THEN reason ELSE 'cancelled by ' || :actor END,
                    finished_at = CASE WHEN NOT {is_running} THEN NOW() END
                WHERE seq = :seq AND {state_in(*_PENDING, State.RUNNING, State.DEAD)}
                RETURNING state, lane, hash, target""",
            seq=seq,
            actor=actor,
        )
        if not rows:
            return None
        state, *target = rows[0]
        Claims(self._db).unpark([QueuedTarget(*target)])
        uncounted.hasten(target[0], range(seq, seq + 1), self._db.now)
        return State(state)

    def cancel_running(self, queue: str, actor: str) -> None:
        """Whoever ends their attempts then ends the firings too."""
        self._db.run(
            f"""UPDATE duetime_firings SET cancelled_by = :actor
                WHERE lane = :queue AND {IS_BUSY} AND state = {State.RUNNING}""",
            queue=queue,
            actor=actor,
        )

    def revive(self, seqs: list[int]) -> int:
        """Give dead or failed firings a fresh set of attempts."""
        Uncounted(self._db).add_again(seqs, State.FAILED, State.DEAD)
        return self._db.run(
            f"""UPDATE duetime_firings SET state = {State.RETRYABLE}, ready_at = NOW(),
                    finished_at = NULL, reason = NULL, crashes = 0, revived_at_attempt = attempts,
                    cancelled_by = NULL,
                    key = CASE WHEN NOT EXISTS (
                        SELECT 1 FROM duetime_firings twin WHERE twin.key IS NOT NULL
                        AND twin.{IS_UNFINISHED} AND twin.lane = duetime_firings.lane
                        AND twin.key = duetime_firings.key) THEN key END
                WHERE seq IN_INTS(:seqs) AND {state_in(State.FAILED, State.DEAD)}""",
            seqs=seqs,
        )

    def hasten(self, seq: int) -> bool:
        """Cut short the wait for a retry."""
        query = f"""UPDATE duetime_firings SET ready_at = NOW()
                     WHERE seq = :seq AND {state_in(State.RETRYABLE)}"""
        return bool(self._db.run(query, seq=seq))

    def last_instant_by(self, queue: str, time: int) -> int | None:
        instant: int | None = self._db.value(
            f"""SELECT max(instant) FROM duetime_firings
                WHERE lane = :queue AND {_FROM_THE_PLANNER} AND instant <= :time""",
            queue=queue,
            time=time,
        )
        return instant

    def forget_unrun_future(self, queue: str) -> int:
        """Remove what a wrong clock planned and never started, to be planned in its time."""
        return self._db.run(
            f"""DELETE FROM duetime_firings
                WHERE lane = :queue AND {_FROM_THE_PLANNER} AND instant > NOW()
                  AND attempts = 0 AND crashes = 0
                  AND {state_in(State.NEW, State.PARKED, State.SKIPPED)}""",
            queue=queue,
        )
