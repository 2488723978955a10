"""Samples of the firings that have failed, and what came after them. Every read is bounded."""

from duetime.model.identity import firing_id
from duetime.model.lateness import ITS_REPLACEMENT
from duetime.store.indexes import BUSY, IS_SCHEDULED, IS_TIMER, TROUBLED, leaps
from duetime.store.reports.queues import BEGUN_OF_QUEUE, scan_for
from duetime.store.session import Queries, Row
from duetime.store.states import State

_FINAL = (State.FAILED, State.DEAD)
_BY_A_REPLACEMENT = f"cancelled by {ITS_REPLACEMENT}"
# One crash says nothing against work that is about to run again.
_FAILED_ATTEMPTS = f"""duetime_attempts a WHERE a.firing = f.seq AND (
    a.outcome IN ('failed', 'timed out')
    OR a.outcome = 'crashed' AND (f.state >= {State.FAILED} OR f.crashes > 1))"""


class Failure(Row):
    """A firing that has not completed, and has an attempt that failed."""

    seq: int
    queue: str
    occurrence_key: int
    hash: int
    target: str
    planned_as: str | None
    instant: int
    state: State
    reason: str | None
    first_at: int
    last_at: int
    last_attempt: int
    """The row that holds its error."""

    @property
    def id(self) -> str:
        return firing_id(self.seq, self.planned_as or self.queue, self.occurrence_key, self.target)


class Sibling(Row):
    """Another firing for the same target."""

    seq: int
    target: str
    occurrence_key: int
    state: State
    instant: int
    finished_at: int | None
    attempts: int
    reason: str | None

    @property
    def has_succeeded(self) -> bool:
        """Work that raised `Skip` has run without failing. A runner skips before any attempt."""
        return self.state is State.COMPLETED or (self.state is State.SKIPPED and self.attempts > 0)

    @property
    def was_replaced(self) -> bool:
        return self.state is State.CANCELLED and (self.reason or "").startswith(_BY_A_REPLACEMENT)


class Failures(Queries):
    def queues(self) -> list[str]:
        """Those that have a firing which has begun, or has failed for good."""
        found = "SELECT lane FROM lanes WHERE lane IS NOT NULL"
        queues = set(self._db.column(f"{leaps('lanes', 'lane', BUSY)} {found}"))
        ended = leaps("lanes", "lane", f"{TROUBLED} AND f.state = :state")
        for state in _FINAL:
            queues.update(self._db.column(f"{ended} {found}", state=state))
        return sorted(queues)

    def sample(self, queue: str, unfinished: int, final: int) -> list[Failure]:
        """Among so many that have begun, and the newest so many dead and discarded."""
        parts = [f"{BEGUN_OF_QUEUE} LIMIT :unfinished"]
        parts += (f"{scan_for(state).of_queue()} LIMIT :final" for state in _FINAL)
        query = " UNION ALL ".join(f"SELECT * FROM (SELECT seq FROM {rows}) p" for rows in parts)
        return self.among(self._db.column(query, queue=queue, unfinished=unfinished, final=final))

    def among(self, seqs: list[int]) -> list[Failure]:
        if not seqs:
            return []

        def of_attempt(column: str, order: str) -> str:
            ordering = f"a.firing {order}, a.seq {order}"
            return f"(SELECT a.{column} FROM {_FAILED_ATTEMPTS} ORDER BY {ordering} LIMIT 1)"

        return self._db.load(
            Failure,
            f"""SELECT * FROM (
                    SELECT seq, lane, slot, hash, target, planned_as, instant, state, reason,
                           {of_attempt("finished_at", "ASC")} AS first_at,
                           {of_attempt("finished_at", "DESC")} AS last_at,
                           {of_attempt("seq", "DESC")} AS last_attempt
                    FROM duetime_firings f WHERE seq IN_INTS(:seqs)) tried
                WHERE first_at IS NOT NULL""",
            seqs=seqs,
        )

    def replaced_targets(self, queue: str, newest: int) -> dict[str, int]:
        """With their hashes, among the newest so many cancelled firings."""
        cancelled = scan_for(State.CANCELLED).of_queue()
        query = f"""SELECT target, hash FROM (
                        SELECT target, hash, reason FROM {cancelled} LIMIT :newest) cancelled
                    WHERE reason LIKE '{_BY_A_REPLACEMENT}%'"""
        return dict(self._db.rows(query, queue=queue, newest=newest))

    def siblings(self, queue: str, wanted: list[tuple[int, int, str]]) -> list[Sibling]:
        """The firings with each occurrence key, hash and target. Newest first."""
        seqs = self._db.column(
            f"""SELECT (SELECT seq FROM duetime_firings f INDEXED BY duetime_firings_once
                        WHERE f.{IS_SCHEDULED} AND f.lane = :queue AND f.slot = n.slot
                          AND f.hash = n.hash AND f.target = n.target)
                FROM ROWS(:rows, slot BIGINT, hash INTEGER, target TEXT) n""",
            queue=queue,
            rows=wanted,
        )
        return self._db.load(
            Sibling,
            """SELECT seq, target, slot, state, instant, finished_at, attempts, reason
               FROM duetime_firings WHERE seq IN_INTS(:seqs) ORDER BY slot DESC""",
            seqs=[seq for seq in seqs if seq is not None],
        )

    def last_timer_completed(self, queue: str, after: int, rows: int) -> tuple[int, int] | None:
        """Its time and row number. No index holds completed timers, so this looks in two places:
        among the rows that follow `after`, and among the newest.
        """
        read = "SELECT seq, lane, origin, state, finished_at FROM duetime_firings"
        found = self._db.rows(
            f"""SELECT finished_at, seq FROM (
                    SELECT * FROM ({read} WHERE seq > :after ORDER BY seq LIMIT :rows) later
                    UNION ALL SELECT * FROM ({read} ORDER BY seq DESC LIMIT :rows) newest) seen
                WHERE lane = :queue AND {IS_TIMER} AND state = {State.COMPLETED}
                ORDER BY finished_at DESC, seq DESC LIMIT 1""",
            queue=queue,
            after=after,
            rows=rows,
        )
        return (found[0][0], found[0][1]) if found else None

    def error(self, failure: Failure) -> str:
        query = "SELECT error FROM duetime_attempts WHERE seq = :seq"
        return self._db.value(query, seq=failure.last_attempt) or ""
