"""The database itself."""

from collections.abc import Iterator

from duetime.errors import Advice, StoreError, StoreUnavailable, worded
from duetime.operations.readiness.finding import Finding
from duetime.store import Location

_SETTING = Advice(
    "App(db=...) or DUETIME_DB", cli="--db or DUETIME_DB", page="the dashboard's setting"
)
_WAL_RESET_FIXED = (3, 51, 3)
_WAL_RESET_BACKPORTS = ((3, 44, 6), (3, 50, 7))


def absent(location: Location) -> Finding:
    return Finding(
        *("no_database", "error", None),
        f"No runner has ever used {location}, so nothing fires.",
        Advice(
            "Start a runner with app.run(), or name the runners' database with App(db=...).",
            cli="Start a runner with `duetime run`, or name the runners' database with --db.",
            page="Start a runner with `duetime run`, or give the dashboard the runners' database.",
        ),
    )


def unusable(error: StoreError) -> Finding:
    texts = (str(error), worded(error, "cli"), worded(error, "page"))
    python, cli, page = (" ".join(text.split()) for text in texts)
    cause = Advice(python, cli=cli, page=page)
    if isinstance(error, StoreUnavailable):
        message = "The database cannot be reached: " + cause
        advice = "Check that it is up, and that " + _SETTING + " names it. Runners keep trying."
        return Finding("database_unreachable", "error", None, message, advice)
    advice = "Check that " + _SETTING + " names the runners' database."
    return Finding("database_unusable", "error", None, "Unusable database: " + cause, advice)


def check(location: Location) -> Iterator[Finding]:
    if location.is_postgres:
        return
    import sqlite3

    if has_wal_reset_race(sqlite3.sqlite_version_info):
        yield Finding(
            *("sqlite_wal_reset", "warning", None),
            f"This Python has SQLite {sqlite3.sqlite_version}, in which a rare race between"
            " connections (the WAL-reset bug) can corrupt a database.",
            "Use a Python with SQLite 3.51.3 or later (3.44.6 and 3.50.7 have the fix too),"
            " or PostgreSQL.",
        )


def has_wal_reset_race(version: tuple[int, ...]) -> bool:
    is_patched = any(version[:2] == fix[:2] and version >= fix for fix in _WAL_RESET_BACKPORTS)
    return version < _WAL_RESET_FIXED and not is_patched
