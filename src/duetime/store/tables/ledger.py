"""The record of all that is not a firing."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from duetime.durations import HOUR
from duetime.model.planning import Dropped
from duetime.store.session import Queries, Row
from duetime.store.tables.alerts import Alerts, Example, Incident, Trouble

Kind = Literal[
    "dropped",
    "revised",
    "renamed",
    "paused",
    "resumed",
    "removed",
    "fired",
    "backfilled",
    "retried",
    "cancelled",
    "retired",
    "rewound",
    "failed",
    "skipped",
    "snoozed",
]

WHILE_DISABLED = "enabled false"

_ON_PURPOSE = re.compile(
    rf"(^|dropped it: )({WHILE_DISABLED}|paused|(the schedule|its recurrence) was"
    r" (paused|retired|removed))"
)
"""The reasons for drops that a person caused, where the entry names no actor."""


class Entry(NamedTuple):
    kind: Kind
    schedule: str | None
    detail: str
    actor: str | None = None
    first: int | None = None
    last: int | None = None
    total: int | None = None
    zone: str | None = None
    """Set when the entry concerns only the targets in one zone."""
    targets: str | None = None
    """JSON, when it concerns only some targets: {"ids": […]}, or {"places": [from, to]}.

    Beside ids, "moved_from" names the zone that they left, whose instants these are.
    """


def dropped_entry(
    schedule: str,
    dropped: Dropped,
    *,
    zone: str | None = None,
    actor: str | None = None,
    targets: dict[str, object] | None = None,
) -> Entry:
    first, last, total, reason = dropped
    which = msgspec.json.encode(targets).decode() if targets else None
    return Entry("dropped", schedule, reason, actor, first, last, total, zone or None, which)


class LedgerRow(Row):
    seq: int
    recorded_at: int
    kind: str
    schedule: str | None
    detail: str
    actor: str | None
    first: int | None
    last: int | None
    total: int | None
    zone: str | None
    targets: str | None


_COLUMNS = "kind, schedule, detail, actor, first_instant, last_instant, total, zone, targets"
SELECT_LEDGER = f"SELECT seq, recorded_at, {_COLUMNS} FROM duetime_ledger"


def _incidents(entries: Sequence[Entry]) -> list[Incident]:
    """What a person dropped, by a pause or a deploy, is no news to them."""
    latest: dict[str, Incident] = {}
    for kind, schedule, detail, actor, first, last, total, *_ in entries:
        if kind == "dropped" and schedule and not actor and not _ON_PURPOSE.search(detail):
            earlier = latest[schedule].total if schedule in latest else 0
            example = Example(detail, first=first, last=last)
            latest[schedule] = Incident(schedule, Trouble.DROPPED, earlier + (total or 1), example)
    return list(latest.values())


class Ledger(Queries):
    def record(self, entries: Sequence[Entry]) -> None:
        if entries:
            self._db.run(
                f"""INSERT INTO duetime_ledger (recorded_at, {_COLUMNS})
                    SELECT NOW(), {_COLUMNS} FROM ROWS(:entries, kind TEXT, schedule TEXT,
                        detail TEXT, actor TEXT, first_instant BIGINT, last_instant BIGINT,
                        total BIGINT, zone TEXT, targets TEXT) e""",
                entries=[
                    (*e[:2], self._db.storable(e.detail), self._db.storable(e.actor), *e[4:])
                    for e in entries
                ],
            )
            Alerts(self._db).note(_incidents(entries))

    def record_or_extend(self, entry: Entry) -> None:
        """Add it to a like entry of the last hour, if one is among its schedule's newest."""
        whose = "schedule IS NULL" if entry.schedule is None else "schedule = :schedule"
        is_extended = self._db.run(
            f"""UPDATE duetime_ledger SET total = total + :total,
                    first_instant = CASE WHEN first_instant < :first THEN first_instant
                                         ELSE :first END,
                    last_instant = CASE WHEN last_instant > :last THEN last_instant ELSE :last END
                WHERE seq = (
                    SELECT seq FROM duetime_ledger WHERE seq IN (
                        SELECT seq FROM duetime_ledger WHERE {whose} ORDER BY seq DESC LIMIT 20)
                    AND kind = :kind AND detail = :detail AND recorded_at > NOW() - {HOUR}
                    LIMIT 1 FOR UPDATE SKIP LOCKED)""",
            **entry._replace(detail=self._db.storable(entry.detail) or "")._asdict(),
        )
        if not is_extended:
            self.record([entry])

    def forget_old(self, before: int, limit: int) -> int:
        """Verdicts, and entries about recurrences, which grow with the work. Returns how many."""
        return self._db.run(
            """DELETE FROM duetime_ledger WHERE seq IN (
                   SELECT seq FROM duetime_ledger WHERE recorded_at < :before
                       AND (kind IN ('failed', 'skipped', 'snoozed') OR (targets IS NOT NULL
                            AND schedule IN (SELECT schedule FROM duetime_recurrence_sets)))
                   LIMIT :limit FOR UPDATE SKIP LOCKED)""",
            before=before,
            limit=limit,
        )

    def newest(self, schedule: str | None = None, limit: int = 1 << 62) -> list[LedgerRow]:
        return self._db.load(
            LedgerRow,
            f"""{SELECT_LEDGER} {"" if schedule is None else "WHERE schedule = :schedule"}
                ORDER BY seq DESC LIMIT :limit""",
            schedule=schedule,
            limit=limit,
        )

    def last_dropped_by(self, schedule: str, time: int) -> int | None:
        instant: int | None = self._db.value(
            """SELECT max(last_instant) FROM duetime_ledger
               WHERE schedule = :schedule AND kind = 'dropped' AND last_instant <= :time""",
            schedule=schedule,
            time=time,
        )
        return instant

    def void_drops_after(self, schedule: str, time: int) -> None:
        """Those instants are open again. The entries stay, as a record of the clock's mistake."""
        self._db.run(
            """UPDATE duetime_ledger SET kind = 'rewound', detail = 'reopened, once ' || detail
               WHERE schedule = :schedule AND kind = 'dropped' AND last_instant > :time""",
            schedule=schedule,
            time=time,
        )
