"""What the jobs that have made-up names run, with secrets hidden.

They are facts and no part of a definition, so that they change no revision.
"""

import json

from duetime.model.declared import Model
from duetime.store.session import Queries
from duetime.store.tables.metadata import Metadata
from duetime.store.tables.schedules import Schedules

_PREFIX = "command:"
LINE_OF_FIRING = f"(SELECT value FROM duetime_facts WHERE name = '{_PREFIX}' || f.lane)"
"""As JSON."""


class CommandLines(Queries):
    def all(self) -> dict[str, str]:
        """By schedule."""
        rows = self._db.rows(
            f"SELECT name, value FROM duetime_facts WHERE name > '{_PREFIX}' AND name < 'command;'"
        )
        return {name.removeprefix(_PREFIX): json.loads(value) for name, value in rows}

    def get(self, schedule: str) -> str | None:
        line: str | None = Metadata(self._db).get(_PREFIX + schedule)
        return line

    def store(self, model: Model) -> None:
        works = {name: model.works.get(each.work) for name, each in model.schedules.items()}
        if lines := {name: work.shown_as for name, work in works.items() if work and work.shown_as}:
            Schedules(self._db).lock_revisions()  # Runners that enrol take turns by it.
            self._db.run(
                """INSERT INTO duetime_facts
                   SELECT name, line FROM ROWS(:rows, name TEXT, line TEXT) n WHERE true
                   ON CONFLICT (name) DO UPDATE SET value = excluded.value
                   WHERE duetime_facts.value <> excluded.value""",
                rows=[(_PREFIX + name, json.dumps(line)) for name, line in sorted(lines.items())],
            )
