"""The simulator's own connection to the database: to look at it, copy it and roll it back."""

import json
import sqlite3
from collections import Counter
from functools import lru_cache

import psycopg

from duetime.model.identity import Origin, firing_id
from duetime.store import Location, store_at
from duetime.store.states import State
from tests.simulator.model.alerts import RUNNERS
from tests.simulator.model.history import Drop, Firing, Records
from tests.simulator.model.order.history import Row, occurrence_in


class Database:
    """One serves many runs, since emptying it is much quicker than making another."""

    def __init__(self, address):
        self.location = Location(address)
        store = store_at(self.location)
        store.migrate()
        store.close()
        if self.location.is_postgres:
            self._connection = psycopg.connect(address, autocommit=True)
            tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        else:
            self._connection = sqlite3.connect(address, isolation_level=None)
            self._connection.execute("PRAGMA synchronous = OFF")
            tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
        self._connection.execute("CREATE TABLE effects (firing TEXT NOT NULL)")
        self._tables = sorted(self._column(tables))
        for copy in ("empty", "replica"):
            self._run(f"CREATE TEMP TABLE {copy}_{t} AS SELECT * FROM {t}" for t in self._tables)

    def close(self):
        self._connection.close()

    def empty(self):
        if self.location.is_postgres:
            copies = [f"replica_{table}" for table in self._tables]
            self._run([f"TRUNCATE {', '.join(self._tables + copies)} RESTART IDENTITY"])
        self._copy("empty_", "")

    def take_snapshot(self):
        self._copy("", "replica_")

    def restore_snapshot(self):
        self._copy("replica_", "")

    def releases_in_force(self):
        """By schedule. The workload writes each release's number in the definition's `doc`."""
        rows = self._rows(
            f"SELECT {_first('name')}, definition"
            " FROM duetime_schedules JOIN duetime_revisions ON id = revision"
        )
        return {name: int(doc) for name, text in rows if (doc := json.loads(text).get("doc"))}

    def holidays_in_force(self):
        """By recurrence and by code, the version of the data, whose package is 0.VERSION."""
        version = "CAST(substr(package, 3) AS INTEGER)"
        rows = self._rows(
            f"""SELECT key, min({version}) FROM duetime_recurrences r
                JOIN duetime_holidays h ON h.id = r.dates GROUP BY key
                UNION ALL SELECT code, max({version}) FROM duetime_holidays GROUP BY code"""
        )
        return dict(sorted(rows))

    def revised_entries(self):
        query = "SELECT recorded_at, schedule, detail FROM duetime_ledger WHERE kind = 'revised'"
        return self._rows(query)

    def revisions_in_force(self):
        """A quick way to see whether the releases have changed."""
        return self._rows("SELECT revision FROM duetime_schedules ORDER BY name")

    def last_rows(self):
        """The numbers of the newest firing and the newest ledger entry."""
        newest = "(SELECT coalesce(max(seq), 0) FROM duetime_{})"
        return self._rows(f"SELECT {newest.format('firings')}, {newest.format('ledger')}")[0]

    def fan_outs(self):
        return tuple(
            self._rows(f"SELECT {_first('schedule')}, zone, instant FROM duetime_expansions")
        )

    def firings(self, *states):
        where = f"WHERE state IN ({', '.join(str(int(s)) for s in states)})" if states else ""
        rows = self._rows(
            f"""SELECT seq, coalesce(planned_as, lane), slot, {_first("lane")}, target, state,
                       instant, created_at, crashes, key, payload,
                       origin IN ({Origin.BACKFILLED:d}, {Origin.BY_HAND:d})
                FROM duetime_firings {where} ORDER BY seq"""
        )
        return [
            Firing(seq, firing_id(seq, name, key, target), queue, target, _STATUS[state], *rest)
            for seq, name, key, queue, target, state, *rest in rows
        ]

    def rows(self, after, seqs):
        """The firings that are newer than `after`, and these."""
        listed = ", ".join(map(str, [0, *seqs]))
        rows = self._rows(
            f"""SELECT seq, coalesce(planned_as, lane), slot, {_first("lane")}, target, state,
                       instant, created_at, origin IN ({Origin.BACKFILLED:d}, {Origin.BY_HAND:d}),
                       token, runner, cancelled_by
                FROM duetime_firings WHERE seq > {after} OR seq IN ({listed}) ORDER BY seq"""
        )
        return [
            Row(seq, _cached_id(seq, name, key, target), queue, target, _STATUS[state], *rest)
            for seq, name, key, queue, target, state, *rest in rows
        ]

    def leases(self):
        """By runner, when its lease passes."""
        return dict(self._rows("SELECT id, heartbeat_at + lease FROM duetime_runners"))

    def occurrence_counts(self):
        """By schedule and occurrence, what its record says."""
        rows = self._rows(
            f"SELECT {_first('schedule')}, slot, {', '.join(_ENDINGS)} FROM duetime_occurrences"
        )
        return {
            (name, occurrence_in(firing_id(0, name, key, ""))): +Counter(
                dict(zip(_ENDINGS, counts, strict=True))
            )
            for name, key, *counts in rows
        }

    def records(self):
        rows = self._rows(
            f"""SELECT seq, {_first("schedule")}, first_instant, last_instant, recorded_at, detail,
                       zone, total, targets
                FROM duetime_ledger WHERE kind = 'dropped' ORDER BY seq"""
        )
        drops = [Drop(*row, **json.loads(targets or "{}")) for *row, targets in rows]
        return Records(self.firings(), drops, sorted(self._column("SELECT firing FROM effects")))

    def final_failures(self):
        """By number, the queue of each firing that is dead or discarded, unless by a crash."""
        return dict(
            self._rows(
                f"""SELECT seq, {_first("lane")} FROM duetime_firings f
                    WHERE state IN ({State.DEAD:d}, {State.FAILED:d}) AND 'crashed' <> (
                        SELECT outcome FROM duetime_attempts WHERE firing = f.seq
                        ORDER BY seq DESC LIMIT 1)
                    ORDER BY seq"""
            )
        )

    def alerts(self):
        """By id, what each is about, and its total."""
        rows = self._rows(f"SELECT id, {_first('schedule')}, kind, total FROM duetime_alerts")
        return {id: ((name or RUNNERS, kind), total) for id, name, kind, total in sorted(rows)}

    def _copy(self, source, destination):
        verbatim = "OVERRIDING SYSTEM VALUE" if self.location.is_postgres else ""
        self._run(
            f"DELETE FROM {destination}{table};"
            f" INSERT INTO {destination}{table} {verbatim} SELECT * FROM {source}{table}"
            for table in self._tables
        )

    def _run(self, statements):
        script = f"BEGIN; {'; '.join(statements)}; COMMIT"
        if self.location.is_postgres:
            self._connection.execute(script, prepare=False)
        else:
            self._connection.executescript(script)

    def _rows(self, query):
        return self._connection.execute(query).fetchall()

    def _column(self, query):
        return [value for (value,) in self._rows(query)]


def _first(column):
    """A schedule's first name. A rename adds "~" and a number, and no name ends in such."""
    return f"rtrim({column}, '~0123456789')"


_STATUS = {int(state): str(state.status) for state in State}
_ENDINGS = ("completed", "failed", "dead", "skipped", "cancelled")
_cached_id = lru_cache(1024)(firing_id)
