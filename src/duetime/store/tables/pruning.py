"""Removing old history. It walks the table in row order, and so needs no index of its own."""

from collections.abc import Sequence

from duetime.durations import HOUR
from duetime.model.identity import Origin, is_extra
from duetime.model.lateness import MINUTE_ENDED
from duetime.model.spread import PLACES
from duetime.store.indexes import IS_SCHEDULED, IS_UNFINISHED, state_in
from duetime.store.session import Queries, Row
from duetime.store.states import State
from duetime.store.tables.setbacks import Kind

_IN_WINDOW = "seq > :after AND seq <= :through"
_KEY = f"CASE WHEN {IS_SCHEDULED} THEN slot ELSE 0 END"
_INSTANT = f"CASE WHEN {IS_SCHEDULED} THEN instant ELSE 0 END"
_COHORT = f"lane, {_KEY}, {_INSTANT}, state"
# A coming instant that was fired by hand must stay until the planner has passed it.
_AGES_FROM = f"""CASE WHEN {IS_UNFINISHED} OR finished_at IS NULL THEN ready_at
                      WHEN {IS_SCHEDULED} AND instant > finished_at THEN instant
                      ELSE finished_at END"""
# A skipped firing that had an attempt was skipped by its own work, on purpose.
_SETBACK = f"""CASE WHEN state = {State.FAILED} THEN '{Kind.FAILED}'
                    WHEN state <> {State.SKIPPED} OR reason = '{MINUTE_ENDED}' OR attempts > 0
                    THEN NULL
                    WHEN reason LIKE 'overlap%' THEN '{Kind.OVERLAP}' ELSE '{Kind.SKIPPED}' END"""
_OF_THE_OCCURRENCE = f"""duetime_firings INDEXED BY duetime_firings_once
    WHERE {IS_SCHEDULED} AND lane = :queue AND slot = :key AND hash >= :low"""


class Window(Row):
    """The rows numbered from just past `after` to `through`."""

    after: int
    through: int
    size: int
    first_made_at: int


class Cohort(Row):
    """The firings in a window that share a queue, an instant and a state.

    All timers count as being of the key 0 and the instant 0.
    """

    queue: str
    occurrence_key: int
    instant: int
    state: State
    size: int
    since: int
    """When the first of them finished or, if they have not, is ready to start."""


class Deleted(Row):
    """Those of a cohort that finished in one hour, and for one kind of reason."""

    queue: str
    occurrence_key: int
    instant: int
    state: State
    setback: Kind | None
    finished_at: int
    total: int


class _Seq(Row):
    seq: int


class Pruning(Queries):
    def lock(self) -> None:
        """Take turns with the other runners' pruners."""
        self._db.lock("pruning")

    def window(self, after: int, through: int, limit: int) -> Window | None:
        """The first `limit` of these rows. None if there are none."""
        query = f"""SELECT CAST(:after AS BIGINT), max(seq), count(*), min(created_at) FROM (
                        SELECT seq, created_at FROM duetime_firings
                        WHERE {_IN_WINDOW} ORDER BY seq LIMIT :limit) firings"""
        [row] = self._db.rows(query, after=after, through=through, limit=limit)
        return None if row[1] is None else Window(*row)

    def unchanged_through(self, seq: int, since: int) -> int:
        """How far, up to `seq`, no row's number has been given to a new row since that time.

        SQLite gives out again the numbers of rows that were deleted from the end of the table.
        """
        if self._db.is_postgres:
            return seq
        query = """SELECT seq FROM duetime_firings WHERE seq <= :seq AND created_at < :since
                   ORDER BY seq DESC LIMIT 1"""
        return self._db.value(query, seq=seq, since=since) or 0

    def cohorts(self, window: Window) -> list[Cohort]:
        """Dead letters are left out, since they stay."""
        return self._db.load(
            Cohort,
            f"""SELECT {_COHORT}, count(*), min({_AGES_FROM}) FROM duetime_firings
                WHERE {_IN_WINDOW} AND state <> {State.DEAD} GROUP BY 1, 2, 3, 4""",
            after=window.after,
            through=window.through,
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

    def expanding(self, cohorts: Sequence[Cohort]) -> set[tuple[str, int]]:
        """The queues and keys of fan-outs that are under way, among which are any of these."""
        rows = self._db.rows(
            """SELECT schedule, slot FROM duetime_expansions
               WHERE schedule IN_TEXTS(:queues) AND slot IN_INTS(:keys)""",
            queues=list({cohort.queue for cohort in cohorts}),
            keys=list({cohort.occurrence_key for cohort in cohorts}),
        )
        return set(rows)

    def lock_old(self, window: Window, cohorts: Sequence[Cohort], before: int) -> list[int]:
        """The window's firings of these cohorts that finished before that time."""
        listed = "ROWS(:cohorts, lane TEXT, slot BIGINT, instant BIGINT, state SMALLINT) n"
        # IS TRUE makes PostgreSQL hash the list. As a join, it might read the list for each row.
        return self._lock_old(
            f"""duetime_firings
                WHERE {_IN_WINDOW} AND (({_COHORT}) IN (SELECT * FROM {listed})) IS TRUE""",
            after=window.after,
            through=window.through,
            cohorts=[(c.queue, c.occurrence_key, c.instant, c.state) for c in cohorts],
            before=before,
        )

    def next_hashes(self, cohort: Cohort, low: int, limit: int) -> range:
        """The hashes of about `limit` of the occurrence's firings, from `low` on."""
        last = self._db.value(
            f"SELECT hash FROM {_OF_THE_OCCURRENCE} ORDER BY hash LIMIT 1 OFFSET :limit",
            queue=cohort.queue,
            key=cohort.occurrence_key,
            low=low,
            limit=limit,
        )
        return range(low, PLACES if last is None else last + 1)

    def lock_old_by_hash(self, cohort: Cohort, hashes: range, before: int) -> list[int]:
        """As `lock_old`, for those of the cohort's kind that have these hashes, in any window."""
        return self._lock_old(
            f"{_OF_THE_OCCURRENCE} AND hash < :high AND instant = :at AND {state_in(cohort.state)}",
            queue=cohort.queue,
            key=cohort.occurrence_key,
            at=cohort.instant,
            low=hashes.start,
            high=hashes.stop,
            before=before,
        )

    def _lock_old(self, rows: str, **params: object) -> list[int]:
        query = f"SELECT seq FROM {rows} AND {_AGES_FROM} < :before FOR UPDATE SKIP LOCKED"
        return [row.seq for row in self._db.load(_Seq, query, **params)]

    def ahead_of_their_upstream(self, seqs: list[int]) -> list[int]:
        """Those fired by hand whose upstream may yet release them. Only their rows stop that."""
        return self._db.column(
            f"""SELECT seq FROM duetime_firings f
                WHERE seq IN_INTS(:seqs) AND origin + 0 >= {Origin.BACKFILLED} AND EXISTS (
                    SELECT 1 FROM duetime_occurrences o WHERE o.slot = f.slot AND settled_at IS NULL
                    AND o.schedule = (SELECT upstream FROM duetime_followers
                                      WHERE schedule = f.lane))""",
            seqs=seqs,
        )

    def delete(self, seqs: list[int]) -> list[Deleted]:
        """The caller has locked them."""
        deleted = self._db.load(
            Deleted,
            f"""SELECT {_COHORT}, {_SETBACK}, coalesce(max(finished_at), 0), count(*)
                FROM duetime_firings WHERE seq IN_INTS(:seqs)
                GROUP BY 1, 2, 3, 4, 5, finished_at / {HOUR}""",
            seqs=seqs,
        )
        self._db.run("DELETE FROM duetime_firings WHERE seq IN_INTS(:seqs)", seqs=seqs)
        self._db.run("DELETE FROM duetime_attempts WHERE firing IN_INTS(:seqs)", seqs=seqs)
        return deleted

    def mark(self, newest: dict[str, int]) -> None:
        """`newest` holds, by schedule, the newest instant among those deleted."""
        self._db.run(
            """UPDATE duetime_schedules SET pruned_through = n.mark
               FROM ROWS(:rows, lane TEXT, mark BIGINT) n
               WHERE name = n.lane AND (pruned_through IS NULL OR pruned_through < n.mark)""",
            rows=list(newest.items()),
        )
