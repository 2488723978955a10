"""Work that inserts a row through a SQLAlchemy session of its own, and commits."""

from typing import Any

from sqlalchemy import create_engine, event, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from benchmarks.work.probe import is_postgres
from duetime import Fire

_INSERT = text("INSERT INTO invoices VALUES (:tenant, 1000)")


class Billing:
    """Without a `fire`, it is the bare session."""

    def __init__(self, db: str, driver: str, connections: int) -> None:
        self.is_async = driver in ("aiosqlite", "asyncpg")
        url = db.replace("://", f"+{driver}://") if is_postgres(db) else f"sqlite+{driver}:///{db}"
        create = create_async_engine if self.is_async else create_engine
        options = {} if is_postgres(db) else {"timeout": 60}
        self.engine: Any = create(url, pool_size=connections, connect_args=options)
        if not is_postgres(db):
            event.listen(getattr(self.engine, "sync_engine", self.engine), "connect", _make_durable)

    def bill(self, tenant: int, fire: Fire | None = None) -> None:
        with Session(self.engine) as session, session.begin():
            session.execute(_INSERT, {"tenant": tenant})
            if fire:
                fire.complete(session)

    async def bill_async(self, tenant: int, fire: Fire | None = None) -> None:
        async with AsyncSession(self.engine) as session, session.begin():
            await session.execute(_INSERT, {"tenant": tenant})
            if fire:
                await fire.aio.complete(session)


def _make_durable(connection: Any, _: object) -> None:
    connection.cursor().execute("PRAGMA synchronous = FULL")
