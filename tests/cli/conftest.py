import json
import logging
import sys
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from duetime.cli import main

JOBS = """
    from pathlib import Path

    from duetime import App, Retry

    app = App()

    @app.schedule("every day at 03:20", tz="Europe/Berlin", doc="[red]Tidy[/red] up")
    def tidy(fire):
        print("tidied")

    @app.schedule("every day at 04:00", retry=Retry(max_attempts=2, delay="1h"))
    def flaky():
        raise RuntimeError("not yet")

    @app.schedule("every day at 05:00")
    def fragile():
        if not Path("mended").exists():
            raise RuntimeError("broken \\x1b[2J")

    @app.schedule("every day at 02:30", tz="target", scope="per_tenant", stagger="30m",
                  on_misfire="run_all")
    def bill(fire):
        if fire.target == "bad":
            raise ValueError("no card")
"""


class Duetime:
    """Runs the command in this process, as if each time were a new one."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, line, *more, status=0, input=None):
        with self._fresh_process():
            result = CliRunner().invoke(
                main, [*line.split(), *more], input=input, catch_exceptions=False
            )
        assert result.exit_code == status, result.output
        return result

    def json(self, line, *more, status=0):
        return json.loads(self(line, *more, "--json", status=status).stdout)

    def write(self, name, text):
        Path(name).write_text(dedent(text).lstrip("\n"))

    @contextmanager
    def _fresh_process(self):
        root, path, modules = logging.root, sys.path[:], set(sys.modules)
        handlers, level, root.handlers = root.handlers, root.level, []
        try:
            yield
        finally:
            root.handlers, sys.path[:] = handlers, path
            root.setLevel(level)
            for name in set(sys.modules) - modules:
                file = Path(getattr(sys.modules[name], "__file__", None) or "/")
                if file.is_relative_to(self.folder) or "examples" in file.parts:
                    del sys.modules[name]


@pytest.fixture
def duetime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Duetime(tmp_path)


@pytest.fixture
def jobs(duetime, monkeypatch):
    duetime.write("jobs.py", JOBS)
    monkeypatch.setenv("DUETIME_SOURCE", "jobs.py")


@pytest.fixture
def each_db(db, monkeypatch):
    monkeypatch.setenv("DUETIME_DB", db)
