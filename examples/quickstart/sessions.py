"""What the schedules run: plain functions over a table of sessions, kept in ./sessions.db."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

from duetime import App

app = App()
log = logging.getLogger("sessions")


@app.use_case(name="PurgeExpiredSessions", run_as_sudo=True)
def purge_expired_sessions(as_of: datetime, retain_for: timedelta, sweep_ref: str) -> None:
    cutoff = as_of - retain_for
    with sessions(as_of) as db:
        swept = db.execute("DELETE FROM sessions WHERE expires_at < ?", [cutoff.timestamp()])
    log.info("%s deleted %d sessions that expired before %s", sweep_ref, swept.rowcount, cutoff)


@app.use_case(name="CountSessions")
def count_sessions(as_of: datetime) -> None:
    query = "SELECT count(*), count(*) FILTER (WHERE expires_at > ?) FROM sessions"
    with sessions(as_of) as db:
        total, live = db.execute(query, [as_of.timestamp()]).fetchone()
    log.info("%d sessions, of which %d are live", total, live)


@contextmanager
def sessions(as_of: datetime) -> Iterator[sqlite3.Connection]:
    """A transaction. The first one makes the table, and fills it with samples around `as_of`."""
    with closing(sqlite3.connect("sessions.db", timeout=30)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sessions'").fetchone():
            db.execute("CREATE TABLE sessions (id INTEGER PRIMARY KEY, expires_at REAL NOT NULL)")
            expiries = [[(as_of + timedelta(days=days)).timestamp()] for days in range(-90, 10)]
            db.executemany("INSERT INTO sessions (expires_at) VALUES (?)", expiries)
        yield db
