"""Conditions on firings, in the words that their partial indexes need.

A database uses a partial index only for a statement that repeats the index's condition, so some
statements say both IS_BUSY and `state = RUNNING`. The plans of the hot statements are tested.
"""

from duetime.model.identity import TIMER_QUEUE, Origin
from duetime.store.session import Session
from duetime.store.states import State

IS_READY = f"state <= {State.RETRYABLE}"
IS_BUSY = f"state BETWEEN {State.RETRYABLE} AND {State.PARKED}"
IS_UNFINISHED = f"state <= {State.PARKED}"
IS_TROUBLED = f"state >= {State.FAILED}"
IS_SCHEDULED = f"origin < {Origin.TIMER_AT}"
IS_TIMER = f"origin >= {Origin.TIMER_AT}"
IS_PENDING_TIMER = f"{IS_TIMER} AND state + 0 <= {State.RETRYABLE}"
"""As duetime_timers_by_target has it. See `state_in` for the "+ 0"."""
IN_A_TIMER_QUEUE = f"lane > '{TIMER_QUEUE}' AND lane < 'timer;'"
RELEASED_SINCE = f"""state + 0 = {State.NEW} AND origin + 0 <= {Origin.REPLAYED}
    AND created_at >= :time AND instant > :time"""
"""A follower's firings that were released after `:time`, for later instants, and have not begun."""

# Each of these follows FROM.
READY = f"duetime_firings f INDEXED BY duetime_firings_ready WHERE f.{IS_READY}"
PARKED = f"duetime_firings f INDEXED BY duetime_firings_parked WHERE f.state = {State.PARKED}"
TROUBLED = f"duetime_firings f INDEXED BY duetime_firings_troubled WHERE f.{IS_TROUBLED}"
BUSY = f"duetime_firings b INDEXED BY duetime_firings_busy WHERE b.{IS_BUSY}"
RUNNING = f"{BUSY} AND b.state = {State.RUNNING}"


def state_in(*states: State) -> str:
    """For a statement that finds its rows in another way: "+ 0" keeps it off the state indexes."""
    return f"state + 0 IN ({', '.join(map(str, states))})"


def unfinished(columns: str) -> str:
    """A query for the unfinished firings of `:queue`, which no one index holds."""
    parts = (READY, RUNNING, PARKED)
    return " UNION ALL ".join(f"SELECT {columns} FROM {rows} AND lane = :queue" for rows in parts)


def unlocked_seqs(db: Session) -> str:
    """The rows in `:seqs` that no other transaction has locked, so that a batch never waits."""
    rows = "seq IN_INTS(:seqs)"
    locking = f"SELECT seq FROM duetime_firings WHERE {rows} FOR UPDATE SKIP LOCKED"
    return f"seq = ANY(ARRAY({locking}))" if db.is_postgres else rows


def leaps(table: str, column: str, rows: str, after: str | None = None) -> str:
    """Defines `table` as each value of an indexed column, and then a NULL.

    It leaps from one value to the next, so a million rows with a value cost no more than one.
    """

    def first(beyond: str | None) -> str:
        bound = f"AND {column} > {beyond}" if beyond else ""
        return f"(SELECT {column} FROM {rows} {bound} ORDER BY {column} LIMIT 1)"

    return f"""WITH RECURSIVE {table}({column}) AS (
                   SELECT {first(after)} UNION ALL
                   SELECT {first(f"{table}.{column}")} FROM {table} WHERE {column} IS NOT NULL)"""


def hops(first: str, following: str) -> str:
    """A query that leaps likewise, but stops after `:limit` values.

    `first` selects the first value, and `following` the one after `hops.found`.
    """
    return f"""WITH RECURSIVE hops (found, n) AS (
                   SELECT ({first}), 1
                   UNION ALL SELECT ({following}), n + 1
                   FROM hops WHERE found IS NOT NULL AND n < :limit)
               SELECT found FROM hops WHERE found IS NOT NULL ORDER BY n"""
