"""Recurrences' keys backwards, for finding where an earlier page starts."""

from duetime.model.recurrence import Mode
from duetime.store.session import Queries


class RecurrenceKeys(Queries):
    def before(self, set_id: int, end: str, limit: int, owner: str | None = None) -> list[str]:
        """The nearest first."""
        index, wanted = "by_key", f"mode < {Mode.REMOVED}"
        if owner is not None:
            index, wanted = "by_owner", "owner IS NOT NULL AND owner = :owner"
        return self._db.column(
            f"""SELECT key FROM duetime_recurrences INDEXED BY duetime_recurrences_{index}
                WHERE set_id = :set_id AND {wanted} AND key < :end
                ORDER BY key DESC LIMIT :limit""",
            set_id=set_id,
            owner=owner,
            end=end,
            limit=limit,
        )
