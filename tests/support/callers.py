"""An application's own connections to a test database, through each library that we accept."""

import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager

import aiosqlite
import psycopg
from psycopg.rows import dict_row


def is_postgres(db):
    return db.startswith("postgres")


def connect(db, *, autocommit=False):
    if is_postgres(db):
        return psycopg.connect(db, autocommit=autocommit)
    return sqlite3.connect(db, timeout=30, isolation_level=None if autocommit else "")


def run(db, sql):
    """Commits one statement, and returns the first column of its rows."""
    with closing(connect(db, autocommit=True)) as connection:
        cursor = connection.execute(sql)
        return [row[0] for row in cursor] if cursor.description else []


@contextmanager
def locked(db):
    """Nobody else can write a timer until the block ends."""
    with closing(connect(db)) as holder:
        holder.execute("LOCK duetime_firings" if is_postgres(db) else "BEGIN IMMEDIATE")
        yield


def alchemy_url(db, sqlite_driver="pysqlite"):
    if is_postgres(db):
        return f"postgresql+psycopg://{db.partition('://')[2]}"
    return f"sqlite+{sqlite_driver}:///{db}"


# Each of these yields what to pass as connection=, commits at the end, and rolls back on an error.


@contextmanager
def driver(db):
    with closing(connect(db)) as connection, connection:
        yield connection


@contextmanager
def driver_with_factories(db):
    with driver(db) as connection:
        if is_postgres(db):
            connection.row_factory, connection.cursor_factory = dict_row, psycopg.RawCursor
        else:
            connection.row_factory = lambda cursor, row: {"row": row}
        yield connection


@contextmanager
def _engine(db):
    from sqlalchemy import create_engine

    engine = create_engine(alchemy_url(db))
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def alchemy_connection(db):
    with _engine(db) as engine, engine.connect() as connection:
        yield connection
        connection.commit()


@contextmanager
def alchemy_session(db):
    from sqlalchemy.orm import Session

    with _engine(db) as engine, Session(engine) as session:
        yield session
        session.commit()


@contextmanager
def alchemy_scoped_session(db):
    from sqlalchemy.orm import scoped_session, sessionmaker

    with _engine(db) as engine, closing(scoped_session(sessionmaker(engine))) as session:
        yield session
        session.commit()


@contextmanager
def django_connection(db):
    """Django's default connection, led to `db`, outside any transaction."""
    import django
    from django.conf import settings
    from django.db import connection, connections
    from django.db.utils import ConnectionHandler

    if not settings.configured:
        settings.configure(USE_TZ=True, LOGGING_CONFIG=None, TIME_ZONE=None)
        django.setup()
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": db}
    if is_postgres(db):
        options = psycopg.conninfo.conninfo_to_dict(db)
        name = options.pop("dbname")
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": options}
    connections["default"] = ConnectionHandler({"default": database})["default"]
    with closing(connection):
        yield connection


@contextmanager
def django_atomic(db):
    from django.db import transaction

    with django_connection(db) as connection, transaction.atomic():
        yield connection


@asynccontextmanager
async def async_driver(db):
    if is_postgres(db):
        opening = await psycopg.AsyncConnection.connect(db, row_factory=dict_row)
    else:
        opening = aiosqlite.connect(db, timeout=30)
    async with opening as connection:
        yield connection
        await connection.commit()


@asynccontextmanager
async def sync_driver(db):
    """For SQLite, one that only the loop's own thread may use."""
    with driver(db) as connection:
        yield connection


@asynccontextmanager
async def sync_alchemy_scoped_session(db):
    with alchemy_scoped_session(db) as session:
        yield session


@asynccontextmanager
async def async_alchemy_connection(db):
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(alchemy_url(db, "aiosqlite"))
    try:
        async with engine.connect() as connection:
            yield connection
            await connection.commit()
    finally:
        await engine.dispose()


@asynccontextmanager
async def async_alchemy_session(db):
    from sqlalchemy.ext.asyncio import AsyncSession

    async with async_alchemy_connection(db) as other, AsyncSession(other.engine) as session:
        yield session
        await session.commit()


CALLERS = [
    driver,
    driver_with_factories,
    alchemy_connection,
    alchemy_session,
    alchemy_scoped_session,
    django_atomic,
]
ASYNC_CALLERS = [
    async_driver,
    sync_driver,
    sync_alchemy_scoped_session,
    async_alchemy_connection,
    async_alchemy_session,
]
