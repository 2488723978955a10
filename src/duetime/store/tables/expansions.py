"""Fan-outs that have begun, and how far each has come."""

from collections.abc import Sequence
from typing import Any

from duetime.durations import MILLISECOND, SECOND
from duetime.model.identity import Origin
from duetime.model.planning import Occurrence
from duetime.model.schedule import Schedule
from duetime.model.spread import PLACES
from duetime.store.indexes import IS_SCHEDULED
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State
from duetime.store.tables.occurrences import Extent
from duetime.store.tables.renames import Renames
from duetime.store.tables.targets import Audience, Targets
from duetime.store.tables.uncounted import NewList, Uncounted


class Expansion(Row):
    seq: int
    schedule: str
    revision: int
    zone: str
    instant: int
    occurrence_key: int
    origin: int
    place: int
    due_at: int
    attended_at: int

    def occurrence(self, schedule: Schedule) -> Occurrence:
        key, origin = self.occurrence_key, Origin(self.origin)
        schedule = schedule.known_as(self.schedule)
        return Occurrence(schedule, self.revision, self.zone, self.instant, key, origin)

    @property
    def second(self) -> int:
        """The first that a scattered fan-out has still to make firings for.

        It goes by `due_at`, and leaves `place` at 0. So a release that goes by `place` would begin
        again, which the unique index makes harmless, and could not pass over a target.
        """
        return -((self.instant - self.due_at) // SECOND)


_SELECT = f"SELECT {columns(Expansion.__struct_fields__)} FROM duetime_expansions"
_UNLESS_TAKEN = f"ON CONFLICT (lane, slot, hash, target) WHERE {IS_SCHEDULED} DO NOTHING"


class Expansions(Queries):
    def lock(self, schedule: str) -> None:
        self._db.lock(f"expansions of {schedule}")

    def begin(self, occurrences: Sequence[Occurrence]) -> None:
        if occurrences:
            self._db.run(
                """INSERT INTO duetime_expansions
                       (schedule, revision, zone, instant, slot, origin, due_at, attended_at)
                   SELECT schedule, revision, zone, instant, slot, origin, instant, instant
                   FROM ROWS(:rows, schedule TEXT, revision BIGINT, zone TEXT, instant BIGINT,
                             slot BIGINT, origin SMALLINT) n""",
                rows=[(schedule.name, *rest) for schedule, *rest in occurrences],
            )

    def waits(self) -> list[tuple[str, int]]:
        """For each schedule that is switched on, how long until its next target is due."""
        return self._db.rows(
            """SELECT schedule, min(due_at) - NOW() FROM duetime_expansions e GROUP BY schedule
               HAVING (SELECT paused_at IS NULL AND enabled = 1 FROM duetime_schedules
                       WHERE name = e.schedule)"""
        )

    def due(self, schedule: str, through: int, limit: int) -> list[Expansion]:
        """Oldest first, and to one runner at a time, so that each target's firings are in order."""
        self.lock(schedule)
        return self._db.load(
            Expansion,
            f"""{_SELECT} WHERE schedule = :schedule AND due_at <= :through
                ORDER BY due_at, seq LIMIT :limit""",
            schedule=schedule,
            through=through,
            limit=limit,
        )

    def of(self, schedule: str) -> list[Expansion]:
        query = f"{_SELECT} WHERE schedule = :schedule ORDER BY instant, seq"
        return self._db.load(Expansion, query, schedule=schedule)

    def make_firings(self, occurrence: Occurrence, audience: Audience, hashes: range) -> int:
        """Insert a firing for each target with one of these hashes. Returns how many it made."""
        spread, renames = occurrence.schedule.spread, Renames(self._db)
        is_new = renames.unless_fired_before(":queue", ":occurrence_key", "t.hash", "t.id")
        return self._insert_and_list(
            occurrence,
            f"""INSERT INTO duetime_firings (lane, slot, hash, target, instant, due_at, ready_at,
                                             created_at, origin, revision, zone, payload)
                SELECT :queue, :occurrence_key, hash, id, :instant, due_at, due_at, NOW(), :origin,
                       :revision, zone, data
                FROM (SELECT hash, id, zone, data, :instant
                             + (hash + :rotation) % {PLACES} * CAST(:window AS BIGINT) / {PLACES}
                             * {MILLISECOND} AS due_at
                      FROM {audience.sql} AND hash >= :low AND hash < :high
                      ORDER BY hash, id) t
                WHERE {is_new}
                {_UNLESS_TAKEN}""",
            **audience._asdict(),
            queue=occurrence.schedule.name,
            occurrence_key=occurrence.occurrence_key,
            origin=occurrence.origin,
            revision=occurrence.revision,
            rotation=spread.rotation,
            window=spread.window // MILLISECOND,
            low=hashes.start,
            high=hashes.stop,
        )

    def make_scattered(
        self, occurrence: Occurrence, audience: Audience, seconds: range, skipped: str | None
    ) -> int:
        """Insert a firing for each target that is due in these seconds, and `skipped` says why."""
        rows, params = _scattered(occurrence, audience, seconds)
        due_at = f"CAST(:instant AS BIGINT) + second * {SECOND}"
        return self._insert_and_list(
            occurrence,
            f"""INSERT INTO duetime_firings (lane, slot, hash, target, instant, due_at, ready_at,
                    created_at, origin, revision, zone, payload, state, reason, finished_at)
                SELECT :queue, :occurrence_key, hash, id, :instant, {due_at}, {due_at}, NOW(),
                       :origin, :revision, zone, data, :state, :reason,
                       {"NOW()" if skipped else "NULL"}
                FROM {rows} ORDER BY second, hash, id
                {_UNLESS_TAKEN}""",
            **params,
            queue=occurrence.schedule.name,
            occurrence_key=occurrence.occurrence_key,
            origin=occurrence.origin,
            revision=occurrence.revision,
            state=State.SKIPPED if skipped else State.NEW,
            reason=skipped,
        )

    def _insert_and_list(self, occurrence: Occurrence, insert: str, **params: object) -> int:
        """The rows' numbers come back as one value, since a row for each is slow."""
        made: Sequence[int]
        if self._db.is_postgres:
            query = f"WITH made AS ({insert} RETURNING seq) SELECT array_agg(seq) FROM made"
            made = self._db.value(query, **params) or ()
        else:
            count = self._db.run(insert, **params)
            last = self._db.value("SELECT last_insert_rowid()")
            made = list(range(last - count + 1, last + 1))
        if made:
            name, key = occurrence.schedule.name, occurrence.occurrence_key
            Uncounted(self._db).add([NewList(name, key, occurrence.instant, made)])
        return len(made)

    def count_remaining(self, row: Expansion, schedule: Schedule) -> int:
        """The targets that it has still to reach."""
        occurrence = row.occurrence(schedule)
        audience = Audience.of(occurrence)
        if not schedule.scatter:
            remaining = schedule.spread.hashes(row.place, PLACES)
            return sum(Targets(self._db).count_among(audience, hashes) for hashes in remaining)
        rows, params = _scattered(occurrence, audience, range(row.second, schedule.scatter.seconds))
        return int(self._db.value(f"SELECT count(*) FROM {rows}", **params))

    def advance(self, seq: int, place: int, due_at: int, attended_at: int) -> None:
        self._db.run(
            """UPDATE duetime_expansions SET place = :place, due_at = :due_at,
                   attended_at = :attended_at WHERE seq = :seq""",
            seq=seq,
            place=place,
            due_at=due_at,
            attended_at=attended_at,
        )

    def attend(self, schedule: str, *, unless_since: int, if_since: int) -> None:
        """Note that a runner is here, so that waiting for room is not taken for an outage."""
        self._db.run(
            """UPDATE duetime_expansions SET attended_at = NOW()
               WHERE schedule = :schedule AND due_at <= NOW() AND attended_at < :unless_since
                 AND (attended_at >= :if_since OR due_at >= :if_since)""",
            schedule=schedule,
            unless_since=unless_since,
            if_since=if_since,
        )

    def finish(self, seqs: list[int], *, is_empty_zone: bool = False) -> None:
        """An empty zone makes no occurrence by itself."""
        finished = self._db.rows(
            """DELETE FROM duetime_expansions WHERE seq IN_INTS(:seqs)
               RETURNING schedule, slot, instant, origin""",
            seqs=seqs,
        )
        Uncounted(self._db).add(
            NewList(
                name, key, instant, extent=Extent.SOME if is_empty_zone else Extent.of_all(origin)
            )
            for name, key, instant, origin in finished
        )

    def is_under_way(self, schedule: str, key: int) -> bool:
        query = (
            "SELECT 1 FROM duetime_expansions WHERE schedule = :schedule AND slot = :key LIMIT 1"
        )
        return bool(self._db.rows(query, schedule=schedule, key=key))


def _scattered(
    occurrence: Occurrence, audience: Audience, seconds: range
) -> tuple[str, dict[str, Any]]:
    """The targets that are due in these seconds, as `Scatter.offset` has it, and the parameters.

    SQL's integers are signed, so the key's top bit is added apart. SQLite has no XOR.
    """
    scatter = occurrence.schedule.scatter
    assert scatter is not None
    top, key = divmod(scatter.key(occurrence.instant), 1 << 63)
    number, bits = "CAST(id AS BIGINT)", "CAST(:key AS BIGINT)"
    xor = f"(({number} | {bits}) - ({number} & {bits}))"
    rows = f"""(SELECT hash, id, zone, data,
                       ({xor} % {scatter.seconds} + :top) % {scatter.seconds} AS second
                FROM {audience.sql}) t WHERE second BETWEEN :first AND :last"""
    params = {"key": key, "top": (top << 63) % scatter.seconds}
    return rows, {**audience._asdict(), **params, "first": seconds[0], "last": seconds[-1]}
