"""Which Lua module each object has. An attachment is a target in that module's group."""

from duetime.model.spread import stable_hash
from duetime.store.indexes import leaps
from duetime.store.session import Queries


class Attachments(Queries):
    def lock(self) -> None:
        """An object's one module is a rule across groups, which no index holds."""
        self._db.lock("attachments")

    def groups(self) -> list[str]:
        found = leaps("found", "target_group", "duetime_targets WHERE target_group < :high", ":low")
        query = f"{found} SELECT target_group FROM found WHERE target_group IS NOT NULL"
        return self._db.column(query, low="object:", high="object;")

    def groups_of(self, ids: list[str]) -> dict[str, str]:
        """The group of each of these objects that is attached."""
        rows = self._db.rows(
            """SELECT id, target_group FROM duetime_targets
               WHERE target_group IN_TEXTS(:groups) AND hash IN_INTS(:hashes)""",
            groups=self.groups(),
            hashes=list(map(stable_hash, ids)),
        )
        wanted = set(ids)
        return {id: group for id, group in rows if id in wanted}

    def objects(self, group: str) -> list[int]:
        query = "SELECT id FROM duetime_targets WHERE target_group = :group"
        return sorted(map(int, self._db.column(query, group=group)))
