"""Reading firings and their attempts."""

from typing import Any, NamedTuple

from duetime.model.identity import (
    FiringKey,
    TimerKey,
    firing_id,
    is_timer_queue,
    occurrence_keys_near,
    schedule_of,
)
from duetime.model.spread import target_hash
from duetime.status import Status
from duetime.store.indexes import IS_SCHEDULED, IS_TIMER, IS_TROUBLED, PARKED, READY, RUNNING
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State, states_of
from duetime.store.tables.command_lines import LINE_OF_FIRING
from duetime.store.tables.renames import Renames
from duetime.times import EARLIEST, LATEST

_MOST_FOR_SQL = 1 << 60


class FiringRow(Row):
    seq: int
    queue: str
    occurrence_key: int
    target: str
    instant: int
    due_at: int
    ready_at: int
    state: State
    origin: int
    attempts: int
    crashes: int
    revision: int | None
    zone: str | None
    payload: str | None
    started_at: int | None
    finished_at: int | None
    reason: str | None
    output: str | None
    elevated: int | None
    key: str | None
    name: str | None
    metadata: str | None
    result: str | None
    logs: str | None
    planned_as: str | None
    """The name in its id, if its schedule has been renamed since."""
    definition: str | None
    """Of its revision, if that has inputs or recurrences."""
    error: str | None
    """The last attempt's, unless a later one completed."""
    command: str | None
    """As JSON."""

    @property
    def id(self) -> str:
        return firing_id(self.seq, self.planned_as or self.queue, self.occurrence_key, self.target)

    @property
    def schedule(self) -> str | None:
        return schedule_of(self.queue)


class AttemptRow(Row):
    number: int
    outcome: str
    runner: str | None
    started_at: int | None
    finished_at: int
    error: str | None


class Filter(NamedTuple):
    """Which firings. `since` and `until` bound the instant, inclusively."""

    queue: str | None = None
    target: str | None = None
    status: Status | None = None
    key: str | None = None
    since: int | None = None
    until: int | None = None
    other_queues: tuple[str, ...] = ()
    """Where a rename has left more of the firings of `queue`."""

    @property
    def follows_occurrences(self) -> bool:
        """Whether the unique index serves it best. Each rarer status has an index of its own."""
        is_schedule = self.queue is not None and not is_timer_queue(self.queue)
        return is_schedule and self.status in (None, Status.COMPLETED)


_ANY = Filter()
_KEY = "coalesce(key, freed_key)"
"""A timer that has handed its key on is still known by it."""
_CONDITIONS = {
    "queue": "lane = :queue",
    "queues": "lane IN_TEXTS(:queues)",
    "target": "target = :target",
    "key": f"{_KEY} = :key",
    "since": "instant >= :since",
    "until": "instant <= :until",
}

SELECT_FIRINGS = f"""
    SELECT {columns(_KEY if name == "key" else name for name in FiringRow.__struct_fields__[:-3])},
           (SELECT definition FROM duetime_revisions r
            WHERE r.id = f.revision
              AND (definition LIKE '%"inputs"%' OR definition LIKE '%"per_recurrence"%')),
           CASE WHEN state <> {State.COMPLETED} THEN (
               SELECT error FROM duetime_attempts a WHERE a.firing = f.seq
               ORDER BY a.seq DESC LIMIT 1) END,
           {LINE_OF_FIRING}
    FROM duetime_firings f"""


class History(Queries):
    def find(self, key: FiringKey | TimerKey) -> FiringRow | None:
        if isinstance(key, TimerKey):
            where = f"seq = :seq AND slot = :nonce AND {IS_TIMER}"
            params = key._asdict()
        else:
            where = f"""lane IN_TEXTS(:queues) AND slot = :occurrence_key AND hash = :hash
                        AND target = :target AND {IS_SCHEDULED}"""
            queues = Renames(self._db).queues_of(key.schedule)
            params = key._asdict() | {"hash": target_hash(key.target), "queues": queues}
        rows = self._db.load(FiringRow, f"{SELECT_FIRINGS} WHERE {where}", **params)
        return rows[0] if rows else None

    def rows(self, seqs: list[int]) -> list[FiringRow]:
        """In the order asked for."""
        query = f"{SELECT_FIRINGS} WHERE seq IN_INTS(:seqs)"
        found = {row.seq: row for row in self._db.load(FiringRow, query, seqs=seqs)}
        return [found[seq] for seq in seqs if seq in found]

    def matching(
        self, wanted: Filter = _ANY, *, newest_first: bool = False, limit: int | None = None
    ) -> list[int]:
        """The rows that match, by instant."""
        way = "DESC" if newest_first else "ASC"
        if limit and wanted.follows_occurrences:
            # No index is by instant, but the one by occurrence is nearly so. Its first rows show
            # how far in time the answer can reach, and so how little has to be sorted.
            near = self._select("instant", wanted, f"slot {way}, hash {way}", limit)
            if len(near) == limit:
                reach = {"since": min(near)} if newest_first else {"until": max(near)}
                wanted = wanted._replace(**reach)
        return self._select("seq", wanted, f"instant {way}, seq {way}", limit)

    def latest(self, wanted: Filter, count: int) -> list[int]:
        """A schedule's last few, or else the last few that were made. It never has to sort."""
        order = "slot DESC, hash DESC" if wanted.follows_occurrences else "seq DESC"
        return self._select("seq", wanted, order, count)

    def count_by_state(self, schedule: str, occurrence_key: int) -> dict[State, int]:
        rows = self._db.rows(
            f"""SELECT state, count(*) FROM duetime_firings
                WHERE lane IN_TEXTS(:queues) AND slot = :occurrence_key AND {IS_SCHEDULED}
                GROUP BY state""",
            queues=Renames(self._db).queues_of(schedule),
            occurrence_key=occurrence_key,
        )
        return {State(state): count for state, count in rows}

    def attempts(self, seq: int) -> list[AttemptRow]:
        return self._db.load(
            AttemptRow,
            """SELECT number, outcome, runner, started_at, finished_at, error
               FROM duetime_attempts WHERE firing = :seq ORDER BY seq""",
            seq=seq,
        )

    def _select(self, column: str, wanted: Filter, order: str, limit: int | None) -> list[Any]:
        params = {name: value for name, value in wanted._asdict().items() if value is not None}
        if others := params.pop("other_queues"):
            params["queues"] = [params.pop("queue"), *others]
        where = [condition for name, condition in _CONDITIONS.items() if name in params]
        if status := params.pop("status", None):
            where.append(_having(status))
        if wanted.follows_occurrences:
            where.append(f"{IS_SCHEDULED} AND slot BETWEEN :first AND :last")
            span = params.get("since", EARLIEST), params.get("until", LATEST)
            params["first"], params["last"] = occurrence_keys_near(*span)
        return self._db.column(
            f"""SELECT {column} FROM duetime_firings WHERE {" AND ".join(where) or "true"}
                ORDER BY {order} {"" if limit is None else "LIMIT :limit"}""",
            limit=limit and min(limit, _MOST_FOR_SQL),
            **params,
        )


def _having(status: Status) -> str:
    """A condition in the words of the partial index that serves it."""
    match status:
        case Status.PENDING:
            return f"seq IN (SELECT seq FROM {READY} UNION ALL SELECT seq FROM {PARKED})"
        case Status.RUNNING:
            return f"seq IN (SELECT seq FROM {RUNNING})"
        case Status.COMPLETED:
            return f"state = {State.COMPLETED}"
        case _:
            return f"{IS_TROUBLED} AND state = {states_of(status)[0]}"
