"""The names that a renamed schedule has had, and moving its records from one to another."""

from collections.abc import Iterable, Mapping

from duetime.model.schedule import Schedule
from duetime.store.indexes import IS_SCHEDULED, unfinished
from duetime.store.session import Queries, Row, columns


class NameRow(Row):
    name: str
    queue: str
    """The name under which the schedule is stored now. That one has a row too."""
    place: int
    """Its names are numbered in the order in which they were given."""
    has_history: int
    """Whether finished firings are still to be moved from this name to `queue`."""


SUPERSEDED = "SELECT name FROM duetime_renames WHERE name <> lane"

_BY_SCHEDULE = (
    *("terms", "pauses", "cursors", "expansions", "debts", "ledger", "recurrence_sets"),
    *("occurrences", "uncounted", "followers", "incidents", "alerts"),
)
_RELABEL = """UPDATE duetime_firings
              SET lane = :new, planned_as = nullif(coalesce(planned_as, lane), :new)"""


def has_firing(queue: str, key: str, hash: str, target: str) -> str:
    return f"""(SELECT 1 FROM duetime_firings o WHERE o.lane = {queue} AND o.slot = {key}
                AND o.hash = {hash} AND o.target = {target} AND o.{IS_SCHEDULED}) IS NOT NULL"""


class Renames(Queries):
    def lock(self, *, shared: bool = False) -> None:
        """Shared, it keeps every schedule under the name that it has."""
        self._db.lock("names", shared=shared)

    def all(self) -> dict[str, NameRow]:
        query = f"SELECT {columns(NameRow.__struct_fields__)} FROM duetime_renames"
        return {row.name: row for row in self._db.load(NameRow, query)}

    def resolve(self, names: Iterable[str], declared: Mapping[str, Schedule]) -> dict[str, str]:
        """The name under which each is stored: a former one, until a runner has renamed it."""
        tried = {n: (n, *declared[n].formerly) if n in declared else (n,) for n in names}
        stored = {name: row.queue for name, row in self.all().items()}
        if doubtful := [name for each in tried.values() if len(each) > 1 for name in each]:
            query = "SELECT name, name FROM duetime_schedules WHERE name IN_TEXTS(:names)"
            stored = dict(self._db.rows(query, names=doubtful)) | stored
        return {
            name: next((stored[each] for each in candidates if each in stored), name)
            for name, candidates in tried.items()
        }

    def queues_of(self, name: str) -> list[str]:
        """Where the firings of the schedule that has, or had, this name are."""
        return self._db.column(
            """SELECT name FROM duetime_renames WHERE (name = lane OR has_history = 1)
                 AND lane = (SELECT lane FROM duetime_renames WHERE name = :name)""",
            name=name,
        ) or [name]

    def unless_fired_before(self, queue: str, key: str, hash: str, target: str) -> str:
        """A condition for inserts, since the unique index cannot see history that has yet to move.

        It is left out when there is none, because it costs SQLite a copy of the new rows.
        """
        if not self._db.value("SELECT 1 FROM duetime_renames WHERE has_history = 1 LIMIT 1"):
            return "true"
        return f"""NOT EXISTS (SELECT 1 FROM duetime_renames r
            WHERE r.lane = {queue} AND r.has_history = 1
              AND {has_firing("r.name", key, hash, target)})"""

    def add(self, name: str, queue: str, place: int) -> None:
        insert = """INSERT INTO duetime_renames (name, lane, place, has_history)
                    VALUES (:name, :queue, :place, 0)"""
        self._db.run(insert, name=name, queue=queue, place=place)

    def forget(self, name: str) -> None:
        self._db.run("DELETE FROM duetime_renames WHERE name = :name", name=name)

    def wanted(self) -> list[tuple[str, str]]:
        """Each stored name that is not the latest that a runner declares, and the one that is."""
        return self._db.rows(
            """SELECT lane, name FROM (
                   SELECT lane, name, row_number() OVER (PARTITION BY lane ORDER BY place DESC) n
                   FROM duetime_renames
                   WHERE name IN (SELECT schedule FROM duetime_declarations)) declared
               WHERE n = 1 AND name <> lane ORDER BY lane"""
        )

    def clear_superseded(self) -> None:
        """A process of the first release that was running before a rename may write these."""
        for table, column in (
            ("schedules", "name"),
            ("terms", "schedule"),
            ("cursors", "schedule"),
        ):
            self._db.run(f"DELETE FROM duetime_{table} WHERE {column} IN ({SUPERSEDED})")

    def move(self, old: str, new: str) -> None:
        """All but the finished firings, which may be millions."""
        by_schedule = (
            f"UPDATE duetime_{table} SET schedule = :new WHERE schedule = :old"
            for table in _BY_SCHEDULE
        )
        for statement in (
            "UPDATE duetime_schedules SET name = :new WHERE name = :old",
            *by_schedule,
            "UPDATE duetime_followers SET upstream = :new WHERE upstream = :old",
            f"{_RELABEL} WHERE seq IN ({unfinished('seq')})",
            """UPDATE duetime_renames SET lane = :new,
                   has_history = CASE name WHEN :old THEN 1 WHEN :new THEN 0 ELSE has_history END
               WHERE lane = :old""",
        ):
            self._db.run(statement, old=old, queue=old, new=new)

    def move_history(self, row: NameRow, limit: int) -> bool:
        """Move the newest firings that are left under a name. Returns whether there may be more."""
        is_taken = has_firing(":new", "f.slot", "f.hash", "f.target")
        moved = self._db.run(
            f"""{_RELABEL} WHERE seq IN (
                    SELECT seq FROM duetime_firings f INDEXED BY duetime_firings_once
                    WHERE lane = :old AND {IS_SCHEDULED} AND NOT {is_taken}
                    ORDER BY slot DESC, hash DESC LIMIT :limit)""",
            old=row.name,
            new=row.queue,
            limit=limit,
        )
        if moved < limit:
            update = "UPDATE duetime_renames SET has_history = 0 WHERE name = :name"
            self._db.run(update, name=row.name)
        return moved == limit
