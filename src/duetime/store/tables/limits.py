"""Limits: what each runner declares of them, and how much of each is used."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import msgspec

from duetime.model.limit_usage import Usage
from duetime.model.limits import Limit
from duetime.store.indexes import RUNNING
from duetime.store.session import Queries
from duetime.store.tables.renames import Renames
from duetime.store.tables.runners import LIVE_RUNNERS


@lru_cache(maxsize=1024)
def _parse(definition: str) -> Limit:
    return msgspec.json.decode(definition, type=Limit)


class Limits(Queries):
    def declare(self, runner: int, limits: Collection[Limit]) -> None:
        """It also clears what runners that are gone have left."""
        self._db.run(
            """DELETE FROM duetime_limit_declarations WHERE (name, runner) IN (
                   SELECT name, runner FROM duetime_limit_declarations
                   WHERE runner NOT IN (SELECT id FROM duetime_runners WHERE id <> :runner)
                   FOR UPDATE SKIP LOCKED)""",
            runner=runner,
        )
        if not limits:
            return
        rows = sorted((limit.name, msgspec.json.encode(limit).decode()) for limit in limits)
        listed = "ROWS(:rows, name TEXT, definition TEXT) n"
        self._db.run(
            f"""INSERT INTO duetime_limit_declarations SELECT name, :runner, definition
                FROM {listed} WHERE true
                ON CONFLICT (name, runner) DO UPDATE SET definition = excluded.definition""",
            runner=runner,
            rows=rows,
        )
        self._db.run(
            f"""INSERT INTO duetime_limits SELECT name, '{{}}' FROM {listed}
                WHERE name NOT IN (SELECT name FROM duetime_limits) ON CONFLICT DO NOTHING""",
            rows=rows,
        )

    def declared(self, names: Iterable[str] | None = None) -> dict[str, list[Limit]]:
        """By name, the versions that live runners have. There are several only during a deploy."""
        found = defaultdict(list)
        for name, definition in self._db.rows(
            f"""SELECT DISTINCT name, definition FROM duetime_limit_declarations
                WHERE runner IN ({LIVE_RUNNERS})
                {"" if names is None else "AND name IN_TEXTS(:names)"}
                ORDER BY name, definition""",
            names=list(names or ()),
        ):
            found[name].append(_parse(definition))
        return dict(found)

    def usage(self, names: Iterable[str], *, lock: bool = False) -> dict[str, Usage]:
        """With `lock`, those that another transaction has locked are left out."""
        rows = self._db.rows(
            f"""SELECT name, usage FROM duetime_limits WHERE name IN_TEXTS(:names)
                {"FOR UPDATE SKIP LOCKED" if lock else ""}""",
            names=list(names),
        )
        return {name: msgspec.json.decode(usage, type=Usage) for name, usage in rows}

    def count_running(self, versions: Iterable[Limit]) -> int:
        """The firings are the count, so ending a dead runner's claims frees its share."""
        query = f"SELECT count(*) FROM {RUNNING} AND b.lane IN_TEXTS(:queues)"
        declared = {queue for limit in versions for queue in limit.queues}
        # A process of an older release may know a schedule only by a former name.
        stored = Renames(self._db).resolve(declared, {})
        return int(self._db.value(query, queues=list({*stored.values()})))

    def save(self, usage: Mapping[str, Usage]) -> None:
        for name, each in usage.items():
            update = "UPDATE duetime_limits SET usage = :usage WHERE name = :name"
            self._db.run(update, name=name, usage=msgspec.json.encode(each).decode())
