"""The ledger, a page at a time."""

from duetime.store.session import Queries
from duetime.store.tables.ledger import SELECT_LEDGER, LedgerRow


class LedgerPages(Queries):
    def page(self, schedule: str | None, limit: int, before: int | None = None) -> list[LedgerRow]:
        """Newest first."""
        where, order = "seq <= :last", "seq DESC"
        if schedule is not None:
            where = "schedule >= :schedule AND (schedule, seq) <= (:schedule, :last)"
            order = "schedule DESC, seq DESC"
        return self._db.load(
            LedgerRow,
            f"{SELECT_LEDGER} WHERE {where} ORDER BY {order} LIMIT :limit",
            schedule=schedule,
            last=(1 << 63 if before is None else before) - 1,
            limit=limit,
        )

    def since(self, schedule: str | None, seq: int, limit: int) -> list[int]:
        """The row numbers of the entries that came after that one, oldest first."""
        where, order = "seq >= :first", "seq"
        if schedule is not None:
            where = "schedule <= :schedule AND (schedule, seq) >= (:schedule, :first)"
            order = "schedule, seq"
        query = f"SELECT seq FROM duetime_ledger WHERE {where} ORDER BY {order} LIMIT :limit"
        return self._db.column(query, schedule=schedule, first=seq + 1, limit=limit)
