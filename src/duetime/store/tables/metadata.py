"""Single values that every process should see."""

import json
from typing import Any

from duetime.store.session import Queries


class Metadata(Queries):
    def get(self, name: str) -> Any:
        value = self._db.value("SELECT value FROM duetime_facts WHERE name = :name", name=name)
        return None if value is None else json.loads(value)

    def set(self, name: str, value: object) -> None:
        self._db.run(
            """INSERT INTO duetime_facts VALUES (:name, :value)
               ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
            name=name,
            value=json.dumps(value),  # In ASCII, which every database can hold.
        )

    def by_runner(self, kind: str) -> dict[int, Any]:
        """The value of this kind that each enrolled runner has set, for those that have one."""
        query = """SELECT id, value FROM duetime_runners
                   JOIN duetime_facts f ON f.name = CAST(:prefix AS TEXT) || id"""
        return {id: json.loads(value) for id, value in self._db.rows(query, prefix=f"{kind}:")}

    def set_for_runner(self, kind: str, runner: int, value: object) -> None:
        """An empty value removes it. It also clears what runners that are gone have left."""
        self._db.run(
            """DELETE FROM duetime_facts WHERE name IN (
                   SELECT name FROM duetime_facts WHERE name > :prefix AND name < :beyond
                     AND name NOT IN (SELECT CAST(:prefix AS TEXT) || id FROM duetime_runners
                                      WHERE id <> :runner)
                   FOR UPDATE SKIP LOCKED)""",
            prefix=f"{kind}:",
            beyond=f"{kind};",
            runner=runner,
        )
        if value:
            self.set(f"{kind}:{runner}", value)
