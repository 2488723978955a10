"""The partial indexes of firings, as what follows FROM, and ways to leap along an index."""

READY = "duetime_firings f INDEXED BY duetime_firings_ready WHERE f.state <= 1"
PARKED = "duetime_firings f INDEXED BY duetime_firings_parked WHERE f.state = 3"
TROUBLED = "duetime_firings f INDEXED BY duetime_firings_troubled WHERE f.state >= 5"
BUSY = "duetime_firings b INDEXED BY duetime_firings_busy WHERE b.state BETWEEN 1 AND 3"
RUNNING = f"{BUSY} AND b.state = 2"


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
