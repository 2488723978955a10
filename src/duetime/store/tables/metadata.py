"""Single values that every process should see."""

from typing import Any

import msgspec

from duetime.store.session import Queries


class Metadata(Queries):
    def get(self, name: str) -> Any:
        value = self._db.value("SELECT value FROM duetime_facts WHERE name = :name", name=name)
        return None if value is None else msgspec.json.decode(value)

    def set(self, name: str, value: object) -> None:
        self._db.run(
            """INSERT INTO duetime_facts VALUES (:name, :value)
               ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
            name=name,
            value=msgspec.json.encode(value).decode(),
        )
