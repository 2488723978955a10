"""Which schedules are after which, by the revisions in force."""

from collections.abc import Iterable, Mapping

from duetime.model.schedule import Schedule
from duetime.store.session import Queries, Row
from duetime.store.tables.schedules import parse_definition


class Follower(Row):
    name: str
    upstream: str
    since: int
    """It follows what had not ended by then."""
    revision: int
    definition: str

    @property
    def schedule(self) -> Schedule:
        return parse_definition(self.definition).known_as(self.name)


_SELECT = """
    SELECT f.schedule, f.upstream, f.since, s.revision,
           (SELECT definition FROM duetime_revisions WHERE id = s.revision)
    FROM duetime_followers f JOIN duetime_schedules s ON s.name = f.schedule"""


class Followers(Queries):
    def all(self) -> list[Follower]:
        return self._db.load(Follower, f"{_SELECT} ORDER BY f.schedule")

    def of(self, upstreams: Iterable[str]) -> list[Follower]:
        query = f"{_SELECT} WHERE f.upstream IN_TEXTS(:names) ORDER BY f.schedule"
        return self._db.load(Follower, query, names=list(upstreams))

    def get(self, name: str) -> Follower | None:
        found = self._db.load(Follower, f"{_SELECT} WHERE f.schedule = :name", name=name)
        return found[0] if found else None

    def set(self, upstreams: Mapping[str, str | None]) -> None:
        """One that keeps its upstream keeps its `since`."""
        known = dict(self._db.rows("SELECT schedule, upstream FROM duetime_followers"))
        if changed := {name: to for name, to in upstreams.items() if known.get(name) != to}:
            delete = "DELETE FROM duetime_followers WHERE schedule IN_TEXTS(:names)"
            self._db.run(delete, names=list(changed))
            self._db.run(
                """INSERT INTO duetime_followers SELECT schedule, upstream, NOW()
                   FROM ROWS(:rows, schedule TEXT, upstream TEXT) n WHERE upstream IS NOT NULL""",
                rows=list(changed.items()),
            )
