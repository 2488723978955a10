"""Recurrences. Each row is its own cursor, and holds its own earlier versions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import astuple

from duetime.model.recurrence import History, Mode, Version
from duetime.model.spread import PLACES, stable_hash
from duetime.store.session import Queries, Row, Session
from duetime.store.tables.holidays import StoredHolidays


class RecurrenceRow(Row):
    set_id: int
    hash: int
    key: str
    through: int
    wake_at: int | None
    last_key: int | None
    """The occurrence key of its latest firing."""
    requested_through: int | None
    is_unreadable: int
    unconfirmed: int
    since: int
    mode: Mode
    cadence: str
    zone: str
    owner: str | None
    input: str | None
    actor: str | None
    holidays: str | None
    dates: int | None
    past: str | None

    @classmethod
    def new(cls, set_id: int, hash: int, key: str, version: Version, wake_at: int | None) -> Self:
        cursor = version.since, wake_at, None, None, 0, 0
        return cls(set_id, hash, key, *cursor, *astuple(version), None)  # type: ignore[call-arg]

    @property
    def version(self) -> Version:
        said = self.cadence, self.zone, self.owner, self.input, self.actor
        return Version(self.since, self.mode, *said, self.holidays, self.dates)

    @property
    def versions(self) -> list[Version]:
        return [*(_read_past(self.past) if self.past else ()), self.version]

    @property
    def history(self) -> History:
        return History(self.versions, self.through, self.unconfirmed)

    def with_history(self, history: History) -> Self:
        *past, present = history.versions
        return msgspec.structs.replace(
            self,
            **msgspec.structs.asdict(present),
            past=msgspec.json.encode(past).decode() if past else None,
            unconfirmed=history.unconfirmed,
        )


class Moved(NamedTuple):
    """A row's cursor, after planning."""

    hash: int
    key: str
    through: int
    wake_at: int | None
    last_key: int | None
    is_unreadable: int = 0


_read_past = msgspec.json.Decoder(list[Version]).decode

_TYPES = {
    "set_id": "BIGINT",
    "hash": "INTEGER",
    "key": "TEXT",
    "planned_through": "BIGINT",
    "wake_at": "BIGINT",
    "last_slot": "BIGINT",
    "requested_through": "BIGINT",
    "is_unreadable": "SMALLINT",
    "unconfirmed": "INTEGER",
    "since": "BIGINT",
    "mode": "SMALLINT",
    **dict.fromkeys(("cadence", "zone", "owner", "input", "actor", "holidays"), "TEXT"),
    "dates": "BIGINT",
    "past": "TEXT",
}
SELECT_RECURRENCES = f"SELECT {', '.join(_TYPES)} FROM duetime_recurrences"
_INSERT = f"""INSERT INTO duetime_recurrences ({", ".join(_TYPES)})
    SELECT * FROM ROWS(:rows, {", ".join(f"{name} {kind}" for name, kind in _TYPES.items())}) n
    WHERE true ON CONFLICT (set_id, hash, key)"""
_OWNED = """duetime_recurrences INDEXED BY duetime_recurrences_by_owner
    WHERE owner IS NOT NULL AND owner IN_TEXTS(:owners)"""
# Joining text to the key keeps the statement off the index by key, and on the primary key.
_OF_THE_KEYS = "set_id = :set_id AND hash IN_INTS(:hashes) AND key || '' IN_TEXTS(:keys)"


def load_recurrences(db: Session, query: str, **params: object) -> list[RecurrenceRow]:
    """With the dates that it takes to read their cadences."""
    rows = db.load(RecurrenceRow, query, **params)
    if any(row.dates or (row.past and "on_holiday" in row.past) for row in rows):
        StoredHolidays(db).load()
    return rows


class Recurrences(Queries):
    def lock_bulk(self) -> None:
        """Writers of many rows take turns, since no order of rows could keep them from deadlock."""
        self._db.lock("recurrences")

    def find(self, set_id: int, keys: Iterable[str], *, lock: bool = False) -> list[RecurrenceRow]:
        """Removed ones too."""
        wanted = list(keys)
        return load_recurrences(
            self._db,
            f"{SELECT_RECURRENCES} WHERE {_OF_THE_KEYS} {'FOR UPDATE' * lock}",
            set_id=set_id,
            hashes=list(map(stable_hash, wanted)),
            keys=wanted,
        )

    def get(self, set_id: int, key: str, *, lock: bool = False) -> RecurrenceRow | None:
        return next(iter(self.find(set_id, [key], lock=lock)), None)

    def has_owned(self, owners: list[str]) -> bool:
        return bool(self._db.rows(f"SELECT 1 FROM {_OWNED} LIMIT 1", owners=owners))

    def lock_owned(self, owners: list[str], limit: int) -> list[RecurrenceRow]:
        query = f"SELECT {', '.join(_TYPES)} FROM {_OWNED} LIMIT :limit FOR UPDATE"
        return load_recurrences(self._db, query, owners=owners, limit=limit)

    def lock_going_by(self, dates: list[int], limit: int) -> list[RecurrenceRow]:
        query = f"""{SELECT_RECURRENCES} INDEXED BY duetime_recurrences_by_dates
                    WHERE dates IS NOT NULL AND dates IN_INTS(:dates)
                    LIMIT :limit FOR UPDATE SKIP LOCKED"""
        return load_recurrences(self._db, query, dates=dates, limit=limit)

    def any_go_by(self, dates: list[int]) -> bool:
        query = """SELECT 1 FROM duetime_recurrences INDEXED BY duetime_recurrences_by_dates
                   WHERE dates IS NOT NULL AND dates IN_INTS(:dates) LIMIT 1"""
        return bool(dates and self._db.rows(query, dates=dates))

    def lock_due(self, set_id: int, through: int, limit: int) -> list[RecurrenceRow]:
        """The earliest first."""
        return load_recurrences(
            self._db,
            f"""{SELECT_RECURRENCES} INDEXED BY duetime_recurrences_due
                WHERE set_id = :set_id AND wake_at IS NOT NULL AND wake_at <= :through
                ORDER BY wake_at, hash LIMIT :limit FOR UPDATE SKIP LOCKED""",
            set_id=set_id,
            through=through,
            limit=limit,
        )

    def add(self, rows: Sequence[RecurrenceRow]) -> set[str]:
        """Returns the keys that it added. Another writer may have been first with some."""
        if not rows:
            return set()
        return set(self._db.column(f"{_INSERT} DO NOTHING RETURNING key", rows=list(rows)))

    def save(self, rows: Sequence[RecurrenceRow]) -> None:
        """The caller has locked them."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in list(_TYPES)[3:])
        if rows:
            self._db.run(f"{_INSERT} DO UPDATE SET {changes}", rows=list(rows))

    def move(self, set_id: int, moved: Sequence[Moved]) -> None:
        """The caller has locked them. As an upsert, it surely finds each by its primary key."""
        self._db.run(
            """INSERT INTO duetime_recurrences (set_id, hash, key, planned_through, wake_at,
                   last_slot, is_unreadable, unconfirmed, since, mode, cadence, zone)
               SELECT :set_id, n.*, 0, 0, 0, '', ''
               FROM ROWS(:rows, hash INTEGER, key TEXT, through BIGINT, wake_at BIGINT,
                         last_slot BIGINT, is_unreadable SMALLINT) n
               WHERE true ON CONFLICT (set_id, hash, key) DO UPDATE
               SET planned_through = excluded.planned_through, wake_at = excluded.wake_at,
                   last_slot = excluded.last_slot, is_unreadable = excluded.is_unreadable""",
            set_id=set_id,
            rows=list(moved),
        )

    def delete(self, set_id: int, keys: list[str]) -> None:
        if keys:
            query = f"DELETE FROM duetime_recurrences WHERE {_OF_THE_KEYS}"
            self._db.run(query, set_id=set_id, hashes=list(map(stable_hash, keys)), keys=keys)

    def wake_sooner(self, set_id: int, by: int, low: int, limit: int) -> int:
        """About `limit` rows, from the hash `low` on. Returns the hash after them."""
        rows = "duetime_recurrences WHERE set_id = :set_id AND hash >= :low"
        query = f"SELECT hash FROM {rows} ORDER BY hash LIMIT 1 OFFSET :limit"
        last = self._db.value(query, set_id=set_id, low=low, limit=limit)
        high = PLACES if last is None else last + 1
        self._db.run(
            f"""UPDATE duetime_recurrences
                SET wake_at = CASE WHEN wake_at - :by > NOW() THEN wake_at - :by ELSE NOW() END
                WHERE (set_id, hash, key) IN (
                    SELECT set_id, hash, key FROM {rows} AND hash < :high AND wake_at + 0 > NOW()
                    FOR UPDATE SKIP LOCKED)""",
            set_id=set_id,
            by=by,
            low=low,
            high=high,
        )
        return int(high)

    def rewind(self, set_id: int, through: int) -> None:
        """Only the present version is planned again, since the others have lost their input."""
        self._db.run(
            """UPDATE duetime_recurrences SET wake_at = NOW(),
                   planned_through = CASE WHEN since > NOW() THEN NOW()
                                          WHEN since > :through THEN since ELSE :through END,
                   past = CASE WHEN since <= NOW() THEN past END,
                   unconfirmed = CASE WHEN since <= NOW() THEN unconfirmed ELSE 0 END,
                   since = CASE WHEN since <= NOW() THEN since ELSE NOW() END
               WHERE set_id = :set_id AND planned_through > NOW()""",
            set_id=set_id,
            through=through,
        )
