"""An application's own connections to a test database, through each library that we accept."""

import json
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext
from inspect import isawaitable

import psycopg
import pytest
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


def alchemy_url(db, driver=None):
    if is_postgres(db):
        return f"postgresql+{driver or 'psycopg'}://{db.partition('://')[2]}"
    return f"sqlite+{driver or 'pysqlite'}:///{db}"


async def execute(connection, sql):
    """A statement of the application's own, on whatever a caller below yields."""
    if type(connection).__module__.startswith("sqlalchemy"):
        from sqlalchemy import text

        result = connection.execute(text(sql))
    else:
        executor = connection if hasattr(connection, "execute") else connection.cursor()
        result = executor.execute(sql)
    if isawaitable(result):
        await result


# Each of these yields what to pass as connection=, commits at the end, and rolls back on an error.
# Each is set up as awkwardly as its library allows.


@contextmanager
def driver(db):
    with closing(connect(db)) as connection, connection:
        yield connection


@contextmanager
def driver_with_factories(db):
    with driver(db) as connection:
        if is_postgres(db):
            connection.row_factory, connection.cursor_factory = dict_row, psycopg.RawCursor
            connection.prepare_threshold = 0
        else:
            connection.row_factory = lambda cursor, row: {"row": row}
            connection.text_factory = bytes
        yield connection


@contextmanager
def psycopg_pool(db):
    from psycopg_pool import ConnectionPool

    with ConnectionPool(db, min_size=1, open=True) as pool, pool.connection() as connection:
        yield connection


@contextmanager
def psycopg2_pool(db):
    from psycopg2.extras import RealDictCursor
    from psycopg2.pool import SimpleConnectionPool

    pool = SimpleConnectionPool(1, 1, db, cursor_factory=RealDictCursor)
    with closing(pool.getconn()) as connection, connection:
        yield connection


@contextmanager
def psycopg2_block_in_autocommit(db):
    """The block is a transaction all the same, which begins with its first statement."""
    import psycopg2

    with closing(psycopg2.connect(db)) as connection:
        connection.autocommit = True
        with connection:
            yield connection


@contextmanager
def alchemy_engine(db, driver=None, **options):
    from sqlalchemy import create_engine

    engine = create_engine(alchemy_url(db, driver), **options)
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def alchemy_connection(db):
    with alchemy_engine(db) as engine, engine.connect() as connection:
        yield connection
        connection.commit()


@contextmanager
def alchemy_session(db, driver=None, **options):
    from sqlalchemy.orm import Session

    with alchemy_engine(db, driver, **options) as engine, Session(engine) as session:
        yield session
        session.commit()


def alchemy_psycopg2(db, **options):
    return alchemy_session(db, "psycopg2", **options)


@contextmanager
def alchemy_scoped_session(db):
    from sqlalchemy.orm import scoped_session, sessionmaker

    with alchemy_engine(db) as engine, closing(scoped_session(sessionmaker(engine))) as session:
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
async def async_driver(db, *, autocommit=False):
    import aiosqlite

    if is_postgres(db):
        opening = await psycopg.AsyncConnection.connect(
            db, row_factory=dict_row, cursor_factory=psycopg.AsyncRawCursor, autocommit=autocommit
        )
    else:
        opening = aiosqlite.connect(db, timeout=30, isolation_level=None if autocommit else "")
    async with opening as connection:
        yield connection
        await connection.commit()


@asynccontextmanager
async def asyncpg_connection(db, *, autocommit=False):
    import asyncpg

    connection = await asyncpg.connect(db)
    try:
        await _encode_json(connection)
        async with nullcontext() if autocommit else connection.transaction():
            yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def asyncpg_pool(db):
    import asyncpg

    async with (
        asyncpg.create_pool(db, min_size=1, init=_encode_json) as pool,
        pool.acquire() as proxy,
        proxy.transaction(),
    ):
        yield proxy


async def _encode_json(connection):
    codec = {"encoder": json.dumps, "decoder": json.loads, "schema": "pg_catalog"}
    await connection.set_type_codec("jsonb", **codec)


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
async def async_alchemy_engine(db, driver=None, **options):
    from sqlalchemy.ext.asyncio import create_async_engine

    url = alchemy_url(db, driver if is_postgres(db) else "aiosqlite")
    engine = create_async_engine(url, **options)
    try:
        yield engine
    finally:
        await engine.dispose()


@asynccontextmanager
async def async_alchemy_connection(db):
    async with async_alchemy_engine(db) as engine, engine.connect() as connection:
        yield connection
        await connection.commit()


@asynccontextmanager
async def async_alchemy_session(db, driver=None, **options):
    from sqlalchemy.ext.asyncio import AsyncSession

    async with (
        async_alchemy_engine(db, driver, **options) as engine,
        AsyncSession(engine) as session,
    ):
        yield session
        await session.commit()


def alchemy_asyncpg(db, **options):
    return async_alchemy_session(db, "asyncpg", **options)


@asynccontextmanager
async def scoped_alchemy_asyncpg(db):
    from sqlalchemy.ext.asyncio import async_scoped_session, async_sessionmaker

    async with async_alchemy_engine(db, "asyncpg") as engine:
        session = async_scoped_session(async_sessionmaker(engine), lambda: "one request")
        async with session():
            yield session
            await session.commit()


def on_their_databases(anywhere, on_postgres):
    """Parametrizes a test by `db` and `caller`."""
    pairs = [("sqlite", each) for each in anywhere]
    pairs += [("postgres", each) for each in (*anywhere, *on_postgres)]
    return pytest.mark.parametrize(("db", "caller"), pairs, indirect=["db"])


each_plain_caller = on_their_databases(
    [
        driver,
        driver_with_factories,
        alchemy_connection,
        alchemy_session,
        alchemy_scoped_session,
        django_atomic,
    ],
    [psycopg_pool, psycopg2_pool, psycopg2_block_in_autocommit, alchemy_psycopg2],
)
each_awaited_caller = on_their_databases(
    [
        async_driver,
        sync_driver,
        sync_alchemy_scoped_session,
        async_alchemy_connection,
        async_alchemy_session,
    ],
    [asyncpg_pool, scoped_alchemy_asyncpg],
)
