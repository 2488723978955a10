"""Who is running, and what each declares."""

from collections.abc import Sequence
from typing import NamedTuple

from duetime.store.session import Queries, Row, columns
from duetime.store.tables.metadata import Metadata

LIVE_RUNNERS = "SELECT id FROM duetime_runners WHERE heartbeat_at + lease >= NOW()"


class RunnerRow(Row):
    id: int
    name: str
    ad_hoc: int
    """Firing by hand: it holds a lease, but declares nothing and does not count as a runner."""
    started_at: int
    heartbeat_at: int
    lease: int
    zone_data: str
    use_cases: str
    busy_at: int = 0
    """When it last had ready firings in hand, or no room for them."""

    def is_live(self, now: int) -> bool:
        return now <= self.heartbeat_at + self.lease


class Hung(NamedTuple):
    """What a runner says of work that was asked to stop and has not."""

    message: str
    is_unhealthy: bool


class Runners(Queries):
    def all(self) -> list[RunnerRow]:
        query = f"SELECT {columns(RunnerRow.__struct_fields__)} FROM duetime_runners"
        return self._db.load(RunnerRow, f"{query} ORDER BY started_at, id")

    def enrol(self, runner: RunnerRow, declared: Sequence[tuple[str, int]]) -> None:
        """`declared` pairs each schedule with its revision."""
        self.remove([runner.id])
        self._db.run(
            """INSERT INTO duetime_runners VALUES (:id, :name, :ad_hoc, :started_at, NOW(), :lease,
                                                   :zone_data, :use_cases, :busy_at)""",
            **{field: getattr(runner, field) for field in runner.__struct_fields__},
        )
        self._db.run(
            """INSERT INTO duetime_declarations
               SELECT :id, schedule, revision FROM ROWS(:rows, schedule TEXT, revision BIGINT) d""",
            id=runner.id,
            rows=list(declared),
        )

    def beat(self, runner: int, busy_at: int = 0) -> bool:
        """False if the others have given the runner up."""
        update = """UPDATE duetime_runners SET heartbeat_at = NOW(), busy_at = :busy
                    WHERE id = :id"""
        return bool(self._db.run(update, id=runner, busy=busy_at))

    def give_up(self, runner: RunnerRow) -> bool:
        """Remove a silent runner, unless it has spoken since it was read."""
        delete = "DELETE FROM duetime_runners WHERE id = :id AND heartbeat_at = :heard"
        removed = bool(self._db.run(delete, id=runner.id, heard=runner.heartbeat_at))
        if removed:
            self.remove([runner.id])
        return removed

    def remove(self, runners: list[int]) -> None:
        self._db.run("DELETE FROM duetime_runners WHERE id IN_INTS(:ids)", ids=runners)
        self._db.run("DELETE FROM duetime_declarations WHERE runner IN_INTS(:ids)", ids=runners)

    def leave(self, runner: int) -> None:
        self.remove([runner])
        Metadata(self._db).set("last_heartbeat", self._db.now)

    def forget_future_heartbeats(self) -> None:
        """After the clock is set back, a dead runner's lease would otherwise never pass."""
        self._db.run("UPDATE duetime_runners SET heartbeat_at = NOW() WHERE heartbeat_at > NOW()")

    def last_heartbeat(self) -> int | None:
        """Of any runner there has ever been."""
        present = self._db.value("SELECT max(heartbeat_at) FROM duetime_runners")
        heard = (present, Metadata(self._db).get("last_heartbeat"))
        return max((time for time in heard if time is not None), default=None)

    def declaring(self, schedule: str) -> list[str]:
        """The names of the live runners that declare a schedule."""
        return self._db.column(
            f"""SELECT r.name FROM duetime_runners r JOIN duetime_declarations d ON d.runner = r.id
                WHERE d.schedule = :schedule AND r.id IN ({LIVE_RUNNERS})""",
            schedule=schedule,
        )

    def undeclare(self, schedule: str) -> None:
        self._db.run("DELETE FROM duetime_declarations WHERE schedule = :name", name=schedule)

    def database_started_at(self) -> int | None:
        if not self._db.is_postgres:
            return None
        uptime: int = self._db.value(
            "SELECT (extract(epoch FROM now() - pg_postmaster_start_time()) * 1000000)::bigint"
        )
        return self._db.now - uptime

    def hung(self) -> dict[int, Hung]:
        """By runner, for those that have any."""
        return {id: Hung(*each) for id, each in Metadata(self._db).by_runner("hung").items()}

    def set_hung(self, id: int, hung: Hung | None) -> None:
        Metadata(self._db).set_for_runner("hung", id, hung)
