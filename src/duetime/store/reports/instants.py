"""What became of one instant of a schedule."""

from duetime.model.spread import target_hash
from duetime.store.indexes import IS_SCHEDULED, state_in
from duetime.store.reports.history import SELECT_FIRINGS, FiringRow
from duetime.store.session import Queries
from duetime.store.states import State
from duetime.store.tables.ledger import SELECT_LEDGER, LedgerRow
from duetime.store.tables.renames import Renames

_WITH_KEYS = f"lane IN_TEXTS(:queues) AND slot IN_INTS(:keys) AND {IS_SCHEDULED}"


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

    def count_by_state(self, queue: str, keys: list[int], instant: int) -> dict[State, int]:
        rows = self._db.rows(
            f"""SELECT state, count(*) FROM duetime_firings
                WHERE {_WITH_KEYS} AND instant = :instant GROUP BY state""",
            queues=Renames(self._db).queues_of(queue),
            keys=keys,
            instant=instant,
        )
        return {State(state): count for state, count in rows}

    def not_completed(self, queue: str, keys: list[int], instant: int, limit: int) -> list[int]:
        """Those that ended badly come first."""
        return self._db.column(
            f"""SELECT seq FROM duetime_firings
                WHERE {_WITH_KEYS} AND instant = :instant AND state <> {State.COMPLETED}
                ORDER BY {state_in(State.FAILED, State.DEAD)} DESC, state DESC, target
                LIMIT :limit""",
            queues=Renames(self._db).queues_of(queue),
            keys=keys,
            instant=instant,
            limit=limit,
        )

    def drops_covering(self, schedule: str, instant: int) -> list[LedgerRow]:
        """Newest first."""
        return self._db.load(
            LedgerRow,
            f"""{SELECT_LEDGER} WHERE schedule = :schedule AND kind = 'dropped'
                 AND first_instant <= :instant AND last_instant >= :instant ORDER BY seq DESC""",
            schedule=schedule,
            instant=instant,
        )

    def runner_of(self, seq: int) -> int | None:
        query = "SELECT runner FROM duetime_firings WHERE seq = :seq"
        runner: int | None = self._db.value(query, seq=seq)
        return runner

    def has_catch_ups(self, schedule: str) -> bool:
        query = "SELECT 1 FROM duetime_debts WHERE schedule = :schedule LIMIT 1"
        return bool(self._db.rows(query, schedule=schedule))
