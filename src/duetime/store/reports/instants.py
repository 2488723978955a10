"""What became of one instant of a schedule."""

from duetime.model.spread import target_hash
from duetime.store.indexes import IS_SCHEDULED, state_in
from duetime.store.reports.history import SELECT_FIRINGS, FiringRow
from duetime.store.session import Queries
from duetime.store.states import State
from duetime.store.tables.ledger import SELECT_LEDGER, LedgerRow
from duetime.store.tables.renames import Renames

_WITH_KEYS = f"lane IN_TEXTS(:queues) AND slot IN_INTS(:keys) AND {IS_SCHEDULED}"
_AT = f"{_WITH_KEYS} AND instant IN_INTS(:instants)"


class InstantQueries(Queries):
    def firings_of(self, queue: str, keys: list[int], target: str) -> list[FiringRow]:
        return self._db.load(
            FiringRow,
            f"{SELECT_FIRINGS} WHERE {_WITH_KEYS} AND hash = :hash AND target = :target",
            queues=Renames(self._db).queues_of(queue),
            keys=keys,
            hash=target_hash(target),
            target=target,
        )

    def count_by_state(self, queue: str, keys: list[int], instants: list[int]) -> dict[State, int]:
        rows = self._db.rows(
            f"SELECT state, count(*) FROM duetime_firings WHERE {_AT} GROUP BY state",
            queues=Renames(self._db).queues_of(queue),
            keys=keys,
            instants=instants,
        )
        return {State(state): count for state, count in rows}

    def has_firings(self, queue: str, keys: list[int]) -> bool:
        query = f"SELECT 1 FROM duetime_firings WHERE {_WITH_KEYS} LIMIT 1"
        return bool(self._db.rows(query, queues=Renames(self._db).queues_of(queue), keys=keys))

    def not_completed(
        self, queue: str, keys: list[int], instants: list[int] | None, limit: int
    ) -> list[int]:
        """Those that ended badly come first. Without `instants`, all that have these keys."""
        return self._db.column(
            f"""SELECT seq FROM duetime_firings
                WHERE {_WITH_KEYS if instants is None else _AT} AND state <> {State.COMPLETED}
                ORDER BY {state_in(State.FAILED, State.DEAD)} DESC, state DESC, target
                LIMIT :limit""",
            queues=Renames(self._db).queues_of(queue),
            keys=keys,
            instants=instants,
            limit=limit,
        )

    def drops_covering(self, schedule: str, instant: int, margin: int = 0) -> list[LedgerRow]:
        """Newest first."""
        return self._db.load(
            LedgerRow,
            f"""{SELECT_LEDGER} WHERE schedule = :schedule AND kind = 'dropped'
                 AND first_instant <= :latest AND last_instant >= :earliest ORDER BY seq DESC""",
            schedule=schedule,
            earliest=instant - margin,
            latest=instant + margin,
        )

    def runner_of(self, seq: int) -> int | None:
        query = "SELECT runner FROM duetime_firings WHERE seq = :seq"
        runner: int | None = self._db.value(query, seq=seq)
        return runner

    def upstream_counts(self, seq: int) -> str | None:
        """Of a follower's firing, as JSON."""
        query = "SELECT upstream FROM duetime_firings WHERE seq = :seq"
        counts: str | None = self._db.value(query, seq=seq)
        return counts

    def has_catch_ups(self, schedule: str) -> bool:
        query = "SELECT 1 FROM duetime_debts WHERE schedule = :schedule LIMIT 1"
        return bool(self._db.rows(query, schedule=schedule))
