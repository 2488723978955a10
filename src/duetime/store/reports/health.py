"""Signs of health and trouble. None of these statements slows down as history grows."""

from duetime.store.indexes import BUSY, IS_SCHEDULED, PARKED, READY, RUNNING, TROUBLED, leaps
from duetime.store.session import Queries, Row
from duetime.store.states import State

_LEDGER_ENTRIES_READ = 50_000
_ENDED_READ = 200

_IN_STATE = f"{TROUBLED} AND f.state = :state"
# A range and not an equality, or PostgreSQL would walk the primary key to get the order of seq.
_OF_THE_QUEUE = "f.lane BETWEEN lanes.lane AND lanes.lane"


class Drops(Row):
    """A schedule's recently dropped instants."""

    schedule: str
    first: int
    last: int
    total: int
    uncounted: int
    """How many of the ranges were too long to count."""
    newest_reason: str


class HealthQueries(Queries):
    def declared_by(self, runners: list[int]) -> list[str]:
        """The schedules that any of these runners declares."""
        query = "SELECT DISTINCT schedule FROM duetime_declarations WHERE runner IN_INTS(:runners)"
        return self._db.column(query, runners=runners)

    def declarations_of(self, schedules: list[str], runners: list[int]) -> list[tuple[str, int]]:
        """Pairs of a schedule and a runner that declares it."""
        return self._db.rows(
            """SELECT schedule, runner FROM duetime_declarations
               WHERE runner IN_INTS(:runners) AND schedule IN_TEXTS(:names)""",
            runners=runners,
            names=schedules,
        )

    def declared_counts(self) -> dict[int, int]:
        """How many schedules each runner declares."""
        query = "SELECT runner, count(*) FROM duetime_declarations GROUP BY runner"
        return dict(self._db.rows(query))

    def unplanned(self, due_before: int) -> list[tuple[str, int]]:
        """By schedule, since when a cursor has been due."""
        return self._db.rows(
            """SELECT schedule, min(wake_at) FROM duetime_cursors INDEXED BY duetime_cursors_due
               WHERE wake_at IS NOT NULL AND wake_at < :time GROUP BY schedule""",
            time=due_before,
        )

    def unexpanded(self, due_before: int) -> list[tuple[str, int, int, int]]:
        """By schedule: when a fan-out's next target was due, its last attention, and its place."""
        return self._db.rows(
            """SELECT schedule, min(due_at),
                      max(CASE WHEN attended_at > instant THEN attended_at ELSE 0 END), min(place)
               FROM duetime_expansions WHERE due_at < :time GROUP BY schedule""",
            time=due_before,
        )

    def backlogs(self, queues: list[str], limit: int) -> dict[str, int]:
        """How many firings are ready and not started, counted no further than `limit`."""
        rows = self._db.rows(
            f"""SELECT l.lane, (SELECT count(*) FROM (
                       SELECT 1 FROM {READY} AND f.lane = l.lane AND f.ready_at <= NOW()
                       ORDER BY f.ready_at LIMIT :limit) ready)
               FROM ROWS(:queues, lane TEXT) l""",
            queues=[(queue,) for queue in queues],
            limit=limit,
        )
        return dict(rows)

    def arrivals(self, queue: str, since: int, limit: int) -> int:
        """How many of those that wait became ready after that time, counted up to `limit`."""
        query = f"""SELECT count(*) FROM (
                        SELECT 1 FROM {READY} AND f.lane = :queue AND f.ready_at > :since
                        AND f.ready_at <= NOW() LIMIT :limit) ready"""
        return int(self._db.value(query, queue=queue, since=since, limit=limit))

    def often_interrupted(self, times: int, limit: int) -> dict[str, int]:
        """By queue, among the first `limit` firings that wait to run again."""
        query = f"""SELECT lane, count(*) FROM (
                        SELECT seq, lane FROM {BUSY} AND b.state = {State.RETRYABLE} LIMIT :limit) f
                    WHERE (SELECT count(*) FROM duetime_attempts
                           WHERE firing = f.seq AND outcome = 'interrupted') >= :times
                    GROUP BY lane"""
        return dict(self._db.rows(query, times=times, limit=limit))

    def parked(self, limit: int) -> dict[str, int]:
        """By queue, how many firings wait behind another, counted no further than `limit`."""
        rows = self._db.rows(
            f"""{leaps("lanes", "lane", PARKED)}
                SELECT lane, (SELECT count(*) FROM (
                    SELECT 1 FROM {PARKED} AND f.lane = lanes.lane LIMIT :limit) parked)
                FROM lanes WHERE lane IS NOT NULL""",
            limit=limit,
        )
        return dict(rows)

    def dead_letters(self, limit: int) -> dict[str, int]:
        """By queue, counted no further than `limit`."""
        rows = self._db.rows(
            f"""{leaps("lanes", "lane", _IN_STATE)}
                SELECT lane, (SELECT count(*) FROM (
                    SELECT 1 FROM {_IN_STATE} AND {_OF_THE_QUEUE}
                    ORDER BY f.lane, f.seq LIMIT :limit) dead)
                FROM lanes WHERE lane IS NOT NULL""",
            state=State.DEAD,
            limit=limit,
        )
        return dict(rows)

    def lately_ended(self, state: State, since: int, each: int) -> list[tuple[str, str, int]]:
        """Queue, reason and count, among the newest `each` firings of every queue in that state.

        It passes over those whose work raised `Skip`, though not over many.
        """
        newest = f"""FROM (SELECT f.seq, f.state, f.attempts, f.reason, f.finished_at
                           FROM {_IN_STATE} AND {_OF_THE_QUEUE}
                           ORDER BY f.lane DESC, f.seq DESC LIMIT {_ENDED_READ}) ended
                     WHERE ended.state <> {State.SKIPPED} OR ended.attempts = 0 LIMIT :each"""
        if self._db.is_postgres:
            rows = f"lanes, LATERAL (SELECT reason, finished_at {newest}) n WHERE true"
        else:
            rows = f"lanes CROSS JOIN duetime_firings n WHERE n.seq IN (SELECT ended.seq {newest})"
        return self._db.rows(
            f"""{leaps("lanes", "lane", _IN_STATE)}
                SELECT lanes.lane, coalesce(n.reason, ''), count(*) FROM {rows}
                AND n.finished_at >= :since GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2""",
            state=state,
            since=since,
            each=each,
        )

    def lately_dropped(self, since: int) -> list[Drops]:
        """The ledger is in order of time, so this reads back only as far as `since`."""
        return self._db.load(
            Drops,
            """SELECT schedule, earliest, latest, counted, uncounted,
                      (SELECT detail FROM duetime_ledger WHERE seq = newest)
               FROM (SELECT schedule, min(first_instant) earliest, max(last_instant) latest,
                            CAST(coalesce(sum(total), 0) AS BIGINT) counted,
                            count(*) - count(total) uncounted, max(seq) newest
                     FROM duetime_ledger WHERE kind = 'dropped' AND seq > (
                         SELECT coalesce(
                             (SELECT seq FROM duetime_ledger WHERE recorded_at < :since
                                AND seq > (SELECT max(seq) FROM duetime_ledger) - :most
                              ORDER BY seq DESC LIMIT 1),
                             (SELECT max(seq) FROM duetime_ledger) - :most))
                     GROUP BY schedule) drops
               ORDER BY schedule""",
            since=since,
            most=_LEDGER_ENTRIES_READ,
        )

    def last_successes(self, schedules: list[str], looking_at: int) -> dict[str, int]:
        """When each last completed a firing, going by its newest few."""
        rows = self._db.rows(
            f"""SELECT l.lane, (SELECT max(finished_at) FROM (
                        SELECT state, finished_at FROM duetime_firings f
                        WHERE f.lane = l.lane AND {IS_SCHEDULED}
                        ORDER BY slot DESC, hash DESC LIMIT :limit) newest
                        WHERE state = {State.COMPLETED})
                FROM ROWS(:queues, lane TEXT) l""",
            queues=[(name,) for name in schedules],
            limit=looking_at,
        )
        return {name: time for name, time in rows if time is not None}

    def targets_by_zone(self, group: str) -> dict[str, int]:
        query = """SELECT zone, count(*) FROM duetime_targets WHERE target_group = :group
                   GROUP BY zone ORDER BY zone"""
        return dict(self._db.rows(query, group=group))

    def first_ready_was_made_at(self, queue: str) -> int | None:
        query = f"SELECT created_at FROM {READY} AND lane = :queue ORDER BY ready_at, seq LIMIT 1"
        made_at: int | None = self._db.value(query, queue=queue)
        return made_at

    def latest_starts(self) -> dict[int, int]:
        """By runner, when it claimed the newest of the firings that it is running."""
        query = f"SELECT runner, max(started_at) FROM {RUNNING} GROUP BY runner"
        return dict(self._db.rows(query))
