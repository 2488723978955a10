"""A throwaway PostgreSQL on loopback, and PgBouncer in front of it."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.fires import eventually


class NotInstalled(Exception):
    pass


def find_program(name, package):
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    if found := shutil.which(name, path=search):
        return found
    raise NotInstalled(f"{name} was not found: install {package} to run these tests")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class _Server:
    def __init__(self):
        # Neither server runs as root, and a socket's path must be short.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="duetime-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self.port = free_port()

    def url(self, database):
        return f"postgresql://duetime@127.0.0.1:{self.port}/{database}"

    def _run(self, *argv):
        subprocess.run(argv, user=self._user, cwd=self.folder, check=True, capture_output=True)


class Postgres(_Server):
    def __init__(self, *, durable=False, standby_of=None):
        self._pg_ctl = find_program("pg_ctl", "PostgreSQL")
        initdb = find_program("initdb", "PostgreSQL")
        super().__init__()
        self._data = self.folder / "data"
        self._options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1"
        self._options += "" if durable else " -c fsync=off"
        if standby_of:
            copy, source = find_program("pg_basebackup", "PostgreSQL"), standby_of.url("postgres")
            self._run(copy, "-D", self._data, "-d", source, "-c", "fast", "-N", "-R")
        else:
            self._run(initdb, "-D", self._data, "-U", "duetime", "-A", "trust", "-E", "UTF8", "-N")
        self.start()

    def promote(self):
        """What its primary commits from now on is lost to it."""
        self._run(self._pg_ctl, "promote", "-w", "-D", self._data)

    def start(self):
        log = self.folder / "log"
        self._run(self._pg_ctl, "start", "-w", "-D", self._data, "-l", log, "-o", self._options)

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run(self._pg_ctl, "stop", "-w", "-D", self._data, "-m", mode)

    def create_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return name

    def execute(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def close(self):
        if (self._data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)


class PgBouncer(_Server):
    """In transaction mode."""

    def __init__(self, postgres, options=""):
        program = find_program("pgbouncer", "PgBouncer")
        super().__init__()
        (self.folder / "users").write_text('"duetime" ""\n')
        (self.folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} {options}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 8\nserver_round_robin = 1\n"
        )
        self._process = subprocess.Popen([program, "-q", "ini"], user=self._user, cwd=self.folder)
        eventually(self._is_listening)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)
