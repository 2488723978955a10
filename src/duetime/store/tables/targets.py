"""Tenants and objects, in groups, kept in the order of their hashes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from duetime.model.identity import Origin
from duetime.model.planning import Occurrence
from duetime.model.spread import PLACES, stable_hash
from duetime.store.indexes import leaps
from duetime.store.session import Queries, Row, columns
from duetime.store.tables.renames import Renames, has_firing
from duetime.times import LATEST

_SAMPLE = 2_000


class TargetRow(Row):
    hash: int
    id: str
    zone: str
    added_at: int
    since: int | None
    from_source: int
    data: str | None

    @property
    def takes_part_from(self) -> int:
        return self.added_at + 1 if self.since is None else self.since


class Audience(NamedTuple):
    """The targets that take part in one instant."""

    group: str
    zone: str | None
    instant: int
    on_request: bool
    """An operator who asks for a past instant means today's targets, unless one gave `since`."""

    @classmethod
    def of(cls, occurrence: Occurrence) -> Self:
        schedule = occurrence.schedule
        assert schedule.group is not None
        zone = occurrence.zone if schedule.follows_targets else None
        return cls(schedule.group, zone, occurrence.instant, occurrence.origin >= Origin.BACKFILLED)

    @property
    def sql(self) -> str:
        since = ":instant" if self.on_request else "added_at + 1"
        rows = f"WHERE target_group = :group AND coalesce(since, {since}) <= :instant"
        if self.zone is None:
            return f"duetime_targets {rows}"
        return f"duetime_targets INDEXED BY duetime_targets_by_zone {rows} AND zone = :zone"


class TakingPart(NamedTuple):
    """Those of one zone in an instant's audience, and any with no `since` added by `added_by`."""

    group: str
    zone: str
    instant: int
    added_by: int


_TAKING_PART = """duetime_targets t INDEXED BY duetime_targets_by_zone
    WHERE target_group = :group AND zone = :zone AND (
        coalesce(since, added_at + 1) <= :instant OR (since IS NULL AND added_at <= :added_by))"""
_COLUMNS = columns(TargetRow.__struct_fields__)


class Targets(Queries):
    def lock(self, group: str, *, shared: bool = False) -> None:
        """Changing a group excludes making firings for it, so a removed target gets no more."""
        self._db.lock(f"targets of {group}", shared=shared)

    def find(self, group: str, ids: Iterable[str]) -> dict[str, TargetRow]:
        wanted = set(ids)
        rows = self.with_hashes(group, sorted(map(stable_hash, wanted)))
        return {row.id: row for row in rows if row.id in wanted}

    def with_hashes(self, group: str, hashes: list[int]) -> list[TargetRow]:
        return self._db.load(
            TargetRow,
            f"""SELECT {_COLUMNS} FROM duetime_targets
                WHERE target_group = :group AND hash IN_INTS(:hashes)""",
            group=group,
            hashes=hashes,
        )

    def page(self, group: str, after: TargetRow | None, limit: int) -> list[TargetRow]:
        return self._db.load(
            TargetRow,
            f"""SELECT {_COLUMNS} FROM duetime_targets
                WHERE target_group = :group AND (hash, id) > (:hash, :id)
                ORDER BY hash, id LIMIT :limit""",
            group=group,
            hash=after.hash if after else -1,
            id=after.id if after else "",
            limit=limit,
        )

    def nth_hash(self, audience: Audience, hashes: range, n: int) -> int | None:
        """The hash of the target that has `n` others before it in that range."""
        found: int | None = self._db.value(
            f"""SELECT hash FROM {audience.sql} AND hash >= :low AND hash < :high
                ORDER BY hash LIMIT 1 OFFSET :n""",
            **audience._asdict(),
            low=hashes.start,
            high=hashes.stop,
            n=n,
        )
        return found

    def count_among(self, audience: Audience, hashes: range) -> int:
        query = f"SELECT count(*) FROM {audience.sql} AND hash >= :low AND hash < :high"
        return int(self._db.value(query, **audience._asdict(), low=hashes.start, high=hashes.stop))

    def count_taking_part(self, targets: TakingPart) -> int:
        return int(self._db.value(f"SELECT count(*) FROM {_TAKING_PART}", **targets._asdict()))

    def any_without_firing(self, targets: TakingPart, queue: str, key: int) -> bool:
        firing = ":key", "t.hash", "t.id"
        query = f"""SELECT 1 FROM {_TAKING_PART} AND NOT {has_firing(":queue", *firing)}
                    AND {Renames(self._db).unless_fired_before(":queue", *firing)} LIMIT 1"""
        return bool(self._db.rows(query, **targets._asdict(), queue=queue, key=key))

    def count(self, group: str) -> int:
        query = "SELECT count(*) FROM duetime_targets WHERE target_group = :group"
        return int(self._db.value(query, group=group))

    def estimate(self, group: str, zone: str) -> int:
        """Exact for a few thousand. Beyond that, hashes are even enough to be within about 2%."""
        everyone, hashes = Audience(group, zone, LATEST, on_request=True), range(PLACES)
        nth = self.nth_hash(everyone, hashes, _SAMPLE)
        if nth is None:
            return self.count_among(everyone, hashes)
        return _SAMPLE * PLACES // max(1, nth)

    def zones(self, group: str) -> list[str]:
        zones = leaps("zones", "zone", "duetime_targets WHERE target_group = :group")
        query = f"{zones} SELECT zone FROM zones WHERE zone IS NOT NULL"
        return self._db.column(query, group=group)

    def save(self, group: str, targets: Sequence[TargetRow]) -> None:
        self._db.run(
            f"""INSERT INTO duetime_targets (target_group, {_COLUMNS})
                SELECT :group, {_COLUMNS} FROM ROWS(:rows, hash INTEGER, id TEXT, zone TEXT,
                    added_at BIGINT, since BIGINT, from_source SMALLINT, data TEXT) n WHERE true
                ON CONFLICT (target_group, hash, id) DO UPDATE SET zone = excluded.zone,
                    since = excluded.since, from_source = excluded.from_source,
                    data = excluded.data""",
            group=group,
            rows=list(targets),
        )

    def delete(self, group: str, ids: list[str]) -> list[str]:
        """Returns the ids that were there."""
        return self._db.column(
            """DELETE FROM duetime_targets
               WHERE target_group = :group AND hash IN_INTS(:hashes) AND id || '' IN_TEXTS(:ids)
               RETURNING id""",
            group=group,
            hashes=list(map(stable_hash, ids)),
            ids=ids,
        )
