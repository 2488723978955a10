"""Incidents, and the alerts that they are gathered into."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from duetime.store.indexes import IS_SCHEDULED
from duetime.store.session import Queries, Row
from duetime.store.states import State
from duetime.store.tables.channels import IN_USE

NO_QUEUE = ""
"""That of an incident which concerns a runner."""


class Trouble(StrEnum):
    """The values are stored."""

    FAILED = "failed"
    CRASHED = "crashed"
    DROPPED = "dropped"
    OUTPUT = "output"
    """A crontab's job wrote something, which cron would mail."""


class Example(msgspec.Struct, omit_defaults=True):
    """The latest case. It is a copy, since the firing may be pruned before anyone is told."""

    text: str
    firing: str | None = None
    occurrence_key: int = 0
    target: str = ""
    first: int | None = None
    last: int | None = None
    """The instant, or the ends of a dropped range."""
    is_dead: bool = False
    will_rerun: bool = False


class Incident(NamedTuple):
    queue: str
    kind: Trouble
    total: int
    example: Example


class IncidentRow(Row):
    seq: int
    queue: str
    kind: Trouble
    total: int
    happened_at: int
    example: str


class AlertRow(Row):
    id: int
    queue: str
    kind: Trouble
    total: int
    began_at: int
    last_at: int
    ended_at: int | None
    relapses: int
    stored_example: str

    @property
    def example(self) -> Example:
        # msgspec's own decoder refuses a lone surrogate, as in a host's or a file's name.
        return msgspec.convert(json.loads(self.stored_example), Example)


_COLUMNS = "id, schedule, kind, total, began_at, last_at, ended_at, relapses, example"


class Alerts(Queries):
    def note(self, incidents: Sequence[Incident]) -> None:
        """It only inserts, so it waits for nobody. With no channel in use, it keeps nothing."""
        if not incidents:
            return
        self._db.run(
            f"""INSERT INTO duetime_incidents (schedule, kind, total, happened_at, example)
                SELECT schedule, kind, total, NOW(), example
                FROM ROWS(:rows, schedule TEXT, kind TEXT, total BIGINT, example TEXT) n
                WHERE EXISTS (SELECT 1 FROM duetime_channels WHERE {IN_USE})""",
            rows=[
                (*rest, json.dumps(msgspec.to_builtins(example)))  # In ASCII, for any database.
                for *rest, example in incidents
            ],
        )

    def lock(self) -> None:
        self._db.lock("alerts")

    def has_incidents(self) -> bool:
        return bool(self._db.rows("SELECT 1 FROM duetime_incidents LIMIT 1"))

    def take_incidents(self, limit: int) -> list[IncidentRow]:
        """Oldest first."""
        taken = self._db.rows(
            """DELETE FROM duetime_incidents
               WHERE seq IN (SELECT seq FROM duetime_incidents ORDER BY seq LIMIT :limit)
               RETURNING seq, schedule, kind, total, happened_at, example""",
            limit=limit,
        )
        return msgspec.convert(sorted(taken), list[IncidentRow])

    def forget_untold(self) -> None:
        """Incidents that no channel is left to hear of."""
        self._db.run(
            f"""DELETE FROM duetime_incidents
                WHERE NOT EXISTS (SELECT 1 FROM duetime_channels WHERE {IN_USE})"""
        )

    def all(self) -> list[AlertRow]:
        """Oldest first."""
        query = f"SELECT {_COLUMNS} FROM duetime_alerts ORDER BY began_at, schedule, id"
        return self._db.load(AlertRow, query)

    def fingerprint(self) -> tuple[int, ...]:
        """It changes whenever an alert does."""
        query = """SELECT count(*), count(ended_at), coalesce(sum(total), 0),
                          coalesce(max(last_at), 0) FROM duetime_alerts"""
        return tuple(map(int, self._db.rows(query)[0]))

    def last_success_of_target(self, alert: AlertRow) -> int | None:
        """Of the target of its latest case, in that occurrence or a later one."""
        finished_at: int | None = self._db.value(
            f"""SELECT max(finished_at) FROM duetime_firings INDEXED BY duetime_firings_once
                WHERE lane = :queue AND slot >= :key AND target = :target AND {IS_SCHEDULED}
                  AND state = {State.COMPLETED}""",
            queue=alert.queue,
            key=alert.example.occurrence_key,
            target=alert.example.target,
        )
        return finished_at

    def keys_from_last_ended(self, schedule: str, limit: int) -> list[int]:
        """Of the newest occurrence that has ended for all its targets, and those after it."""
        return self._db.column(
            """SELECT slot FROM duetime_occurrences WHERE schedule = :schedule AND slot >= (
                   SELECT slot FROM duetime_occurrences
                   WHERE schedule = :schedule AND ended_at IS NOT NULL AND extent > 0
                   ORDER BY slot DESC LIMIT 1)
               ORDER BY slot LIMIT :limit""",
            schedule=schedule,
            limit=limit,
        )

    def save(self, alerts: Iterable[AlertRow]) -> None:
        self._db.run(
            f"""INSERT INTO duetime_alerts ({_COLUMNS})
                SELECT {_COLUMNS} FROM ROWS(:rows, id BIGINT, schedule TEXT, kind TEXT,
                    total BIGINT, began_at BIGINT, last_at BIGINT, ended_at BIGINT,
                    relapses INTEGER, example TEXT) n WHERE true
                ON CONFLICT (id) DO UPDATE SET total = excluded.total, last_at = excluded.last_at,
                    ended_at = excluded.ended_at, example = excluded.example""",
            rows=list(alerts),
        )

    def forget(self, ids: list[int]) -> None:
        self._db.run("DELETE FROM duetime_alerts WHERE id IN_INTS(:ids)", ids=ids)
