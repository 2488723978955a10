"""What became of one instant of a schedule."""

from duetime.model.spread import target_hash
from duetime.store.history import SELECT_FIRINGS, FiringRow
from duetime.store.ledger import SELECT_LEDGER, LedgerRow
from duetime.store.session import Subject
from duetime.store.states import State

_IN_SLOTS = "lane = :lane AND slot IN_INTS(:slots) AND origin < 4"


class Inquiry(Subject):
    def firings_of(self, lane: str, slots: list[int], target: str) -> list[FiringRow]:
        return self._db.load(
            FiringRow,
            f"{SELECT_FIRINGS} WHERE {_IN_SLOTS} AND hash = :hash AND target = :target",
            lane=lane,
            slots=slots,
            hash=target_hash(target),
            target=target,
        )

    def count_by_state(self, lane: str, slots: list[int], instant: int) -> dict[State, int]:
        rows = self._db.rows(
            f"""SELECT state, count(*) FROM duetime_firings
                WHERE {_IN_SLOTS} AND instant = :instant GROUP BY state""",
            lane=lane,
            slots=slots,
            instant=instant,
        )
        return {State(state): count for state, count in rows}

    def not_completed(self, lane: str, slots: list[int], instant: int, limit: int) -> list[int]:
        """Those that ended badly come first."""
        return self._db.column(
            f"""SELECT seq FROM duetime_firings
                WHERE {_IN_SLOTS} AND instant = :instant AND state <> 4
                ORDER BY state + 0 IN (5, 6) DESC, state DESC, target LIMIT :limit""",
            lane=lane,
            slots=slots,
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

    def has_debts(self, schedule: str) -> bool:
        query = "SELECT 1 FROM duetime_debts WHERE schedule = :schedule LIMIT 1"
        return bool(self._db.rows(query, schedule=schedule))
