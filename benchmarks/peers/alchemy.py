"""Equal durability for the peers that reach their database through SQLAlchemy."""

from sqlalchemy import Engine, create_engine, event

from benchmarks.work.probe import is_postgres, make_durable, require_full_sync


def url_of(db: str) -> str:
    return db.replace("://", "+psycopg://") if is_postgres(db) else f"sqlite:///{db}"


def durable_engine(db: str) -> Engine:
    """Engines that a peer makes for itself afterwards are durable too."""
    if not is_postgres(db):
        event.listen(Engine, "connect", make_durable)
    engine = create_engine(url_of(db))
    require_durable(engine)
    return engine


def require_durable(engine: Engine) -> None:
    if engine.name == "sqlite":
        with engine.connect() as connection:
            require_full_sync(lambda sql: connection.exec_driver_sql(sql).scalar())
