"""A schedule's latest instants, read at a cost that neither history nor fan-out can raise."""

from duetime.model.identity import FiringKey
from duetime.store.indexes import hops
from duetime.store.reports.queues import BEGUN_OF_QUEUE, SCHEDULED, scan_for
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State
from duetime.store.tables.expansions import Expansion

_UNCOMPLETED = [state for state in State if state not in (State.RETRYABLE, State.COMPLETED)]


class Brief(Row):
    occurrence_key: int
    target: str
    instant: int
    state: State
    origin: int
    attempts: int
    crashes: int
    due_at: int
    started_at: int | None
    finished_at: int | None
    zone: str | None
    planned_as: str | None
    reason: str | None

    def id(self, schedule: str) -> str:
        return str(FiringKey(self.planned_as or schedule, self.occurrence_key, self.target))


class Tally(Row):
    state: State
    occurrence_key: int
    total: int
    first_created_at: int


class Begun(Row):
    occurrence_key: int
    state: State
    reason: str | None
    total: int


_BRIEF = columns(Brief.__struct_fields__)


class Recent(Queries):
    def newest(self, schedule: str, limit: int) -> list[Brief]:
        query = f"SELECT {_BRIEF} FROM {SCHEDULED.of_queue()} LIMIT :limit"
        return self._db.load(Brief, query, queue=schedule, limit=limit)

    def keys(self, schedule: str, limit: int) -> list[int]:
        """Newest first. It hops over each occurrence's targets."""
        below = f"""SELECT slot FROM {SCHEDULED.rows} AND lane = :queue {{}}
                    ORDER BY slot DESC LIMIT 1"""
        query = hops(below.format(""), below.format("AND slot < hops.found"))
        return self._db.column(query, queue=schedule, limit=limit)

    def samples(self, schedule: str, keys: list[int], each: int) -> list[Brief]:
        """The first few firings of each occurrence. In hash order, that is a fair sample."""
        parts, params = _each_key(f"SELECT * FROM (SELECT {_BRIEF} FROM {{}}) part", keys)
        return self._db.load(Brief, parts, queue=schedule, most=each, **params) if keys else []

    def sizes(self, schedule: str, keys: list[int], most: int) -> dict[int, int]:
        """How many firings each occurrence has, counting no further than `most`."""
        part = "SELECT min(slot), count(*) FROM (SELECT slot FROM {}) part"
        parts, params = _each_key(part, keys)
        return dict(self._db.rows(parts, queue=schedule, most=most, **params)) if keys else {}

    def uncompleted(self, schedule: str, most: int) -> list[Tally]:
        """Counts by state and occurrence, among at most `most` firings of each state."""
        parts = (
            f"""SELECT {state}, slot, count(*), min(created_at) FROM (
                    SELECT slot, created_at FROM {scan_for(state).of_queue()} LIMIT :most
                ) part GROUP BY slot"""
            for state in _UNCOMPLETED
        )
        return self._db.load(Tally, " UNION ALL ".join(parts), queue=schedule, most=most)

    def begun(self, schedule: str, most: int) -> list[Begun]:
        """Counts among at most `most` firings that are running, queued or between attempts."""
        query = f"""SELECT slot, state, reason, count(*) FROM (
                        SELECT slot, state, reason FROM {BEGUN_OF_QUEUE} LIMIT :most
                    ) begun GROUP BY 1, 2, 3"""
        return self._db.load(Begun, query, queue=schedule, most=most)

    def expansions(self, schedule: str, limit: int) -> list[Expansion]:
        """Those whose next target is due soonest."""
        return self._db.load(
            Expansion,
            f"""SELECT {columns(Expansion.__struct_fields__)} FROM duetime_expansions
                WHERE schedule = :schedule ORDER BY due_at LIMIT :limit""",
            schedule=schedule,
            limit=limit,
        )


def _each_key(part: str, keys: list[int]) -> tuple[str, dict[str, int]]:
    """One statement with a limit for each occurrence. SQLite has no LATERAL."""
    params = {f"s{n}": occurrence_key for n, occurrence_key in enumerate(keys)}
    rows = f"{SCHEDULED.rows} AND lane = :queue AND slot = :{{}} ORDER BY hash, target LIMIT :most"
    return " UNION ALL ".join(part.format(rows.format(name)) for name in params), params
