"""A fresh database for each measurement: empty, or a copy of a prepared one."""

import os
import shutil
import sqlite3
import tempfile
import uuid
from contextlib import closing
from pathlib import Path
from typing import Protocol

from benchmarks.harness.isolation import Failure
from benchmarks.work.probe import Probe


class Databases(Protocol):
    version: str

    def create(self, template: str | None) -> str:
        """Returns its name. A copy is on the disk by then, so no clock pays for writing it."""

    def address(self, name: str) -> str:
        """A path or a URL."""

    def settle(self, name: str) -> None:
        """Make it fit to be copied."""

    def require_durable(self, name: str) -> None: ...

    def drop(self, name: str) -> None: ...

    def close(self) -> None: ...


class SqliteDatabases:
    def __init__(self) -> None:
        self.version = f"SQLite {sqlite3.sqlite_version}"
        self._folder = Path(tempfile.mkdtemp(prefix="duetime-benchmarks-"))

    def create(self, template: str | None) -> str:
        name = uuid.uuid4().hex
        (self._folder / name).mkdir()
        if template:
            shutil.copy(self.address(template), self.address(name))
            with Path(self.address(name)).open("rb") as copy:
                os.fsync(copy)
        return name

    def address(self, name: str) -> str:
        return str(self._folder / name / "trial.db")

    def settle(self, name: str) -> None:
        with closing(Probe(self.address(name))) as probe:
            probe.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def require_durable(self, name: str) -> None:
        """`synchronous` belongs to a connection, so each contestant checks its own."""
        with closing(Probe(self.address(name))) as probe:
            if (mode := probe.value("PRAGMA journal_mode")) != "wal":
                raise Failure(f"UNEQUAL: its journal mode is {mode}, not wal")

    def drop(self, name: str) -> None:
        shutil.rmtree(self._folder / name)

    def close(self) -> None:
        shutil.rmtree(self._folder)


class PostgresDatabases:
    def __init__(self) -> None:
        from tests.support.servers import Postgres

        self._server = Postgres(durable=True)
        self._admin = Probe(self.address("postgres"))
        self.version = f"PostgreSQL {self._admin.value('SHOW server_version').split()[0]}"

    def create(self, template: str | None) -> str:
        name = f"trial_{uuid.uuid4().hex}"
        # FILE_COPY, of PostgreSQL 15 and later, keeps the copy out of the log, and checkpoints.
        source = f"TEMPLATE {template} STRATEGY FILE_COPY" if template else ""
        self._admin.run(f"CREATE DATABASE {name} {source}")
        return name

    def address(self, name: str) -> str:
        return str(self._server.url(name))

    def settle(self, name: str) -> None:
        with closing(Probe(self.address(name))) as probe:
            probe.run("VACUUM ANALYZE")

    def require_durable(self, name: str) -> None:
        with closing(Probe(self.address(name))) as probe:
            if probe.value("SELECT count(*) FROM pg_class WHERE relpersistence = 'u'"):
                raise Failure("UNEQUAL: it has unlogged tables")
            for setting in ("fsync", "synchronous_commit"):
                if probe.value(f"SHOW {setting}") != "on":
                    raise Failure(f"UNEQUAL: {setting} is not on")

    def drop(self, name: str) -> None:
        self._admin.run(f"DROP DATABASE {name} WITH (FORCE)")

    def close(self) -> None:
        self._admin.close()
        self._server.close()
