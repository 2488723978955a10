"""The channels that alerts go to, and what each has been told."""

from collections.abc import Mapping

from duetime.durations import DAY, HOUR
from duetime.store.session import Queries, Row, columns
from duetime.store.tables.runners import LIVE_RUNNERS

IN_USE = f"seen_at > NOW() - {35 * DAY}"
"""A runner that is started once a month, with --once, still counts."""


class ChannelRow(Row):
    id: str
    label: str
    since: int
    seen_at: int
    """When a message was last begun or, to within an hour, when a runner last had it."""
    runner: int | None
    is_sending: int
    next_at: int
    failing_since: int | None
    error: str | None
    told: str
    is_attended: bool | int
    """Whether `runner` is live."""


_SELECT = f"""SELECT {columns(ChannelRow.__struct_fields__[:-1])},
                     coalesce(runner IN ({LIVE_RUNNERS}), false) FROM duetime_channels"""


class Channels(Queries):
    def declare(self, labels: Mapping[str, str]) -> None:
        """By id. One that has long been out of use starts afresh."""
        self._db.run(f"DELETE FROM duetime_channels WHERE NOT {IN_USE}")
        # `since` goes by the alerts there are, and not by a clock that may yet be set back.
        self._db.run(
            f"""INSERT INTO duetime_channels AS c (id, label, since, seen_at)
                SELECT id, label, (SELECT coalesce(max(last_at), 0) + 1 FROM duetime_alerts), NOW()
                FROM ROWS(:rows, id TEXT, label TEXT) n WHERE true
                ON CONFLICT (id) DO UPDATE SET label = excluded.label, seen_at =
                    CASE WHEN c.seen_at < NOW() - {HOUR} THEN NOW() ELSE c.seen_at END""",
            rows=sorted(labels.items()),
        )

    def get(self, id: str, *, lock: bool = False) -> ChannelRow | None:
        query = f"{_SELECT} WHERE id = :id {'FOR UPDATE' if lock else ''}"
        return next(iter(self._db.load(ChannelRow, query, id=id)), None)

    def failing(self) -> list[ChannelRow]:
        """Those that a live runner is trying in vain."""
        query = f"{_SELECT} WHERE error IS NOT NULL AND runner IN ({LIVE_RUNNERS}) ORDER BY label"
        return self._db.load(ChannelRow, query)

    def save(self, row: ChannelRow) -> None:
        self._db.run(
            """UPDATE duetime_channels SET runner = :runner, is_sending = :is_sending,
                   seen_at = :seen_at, next_at = :next_at, failing_since = :failing_since,
                   error = :error, told = :told
               WHERE id = :id""",
            **{field: getattr(row, field) for field in row.__struct_fields__}
            | {"error": self._db.storable(row.error)},
        )
