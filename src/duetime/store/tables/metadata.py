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
