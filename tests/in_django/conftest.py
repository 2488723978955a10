import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[2]


def database_at(address):
    if "://" not in address:
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": address}
    url = urlsplit(address)
    place = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "NAME": url.path[1:]}
    return {"ENGINE": "django.db.backends.postgresql", "PASSWORD": url.password or "", **place}


class Project:
    """A copy of the project beside this file. Each call is a new process."""

    def __init__(self, folder, address):
        self.folder = shutil.copytree(Path(__file__).with_name("project"), folder / "project")
        self.database = database_at(address)
        self.settings = {"DATABASES": {"default": self.database}}

    def environment(self, **more):
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        ours = {"SETTINGS": json.dumps(self.settings), "DJANGO_SETTINGS_MODULE": "settings"}
        return os.environ | ours | {"PYTHONPATH": path} | more

    def python(self, *arguments, status=0, **more):
        """Returns all that it printed."""
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=self.environment(**more),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def manage(self, command, **options):
        return self.python("manage.py", *command.split(), **options)

    def script(self, text, **options):
        """With the tables made, and `app` and the shop's names at hand."""
        start = """import django; django.setup()
from django.core.management import call_command
call_command("migrate", run_syncdb=True, verbosity=0)
from shop.models import *
from shop.schedules import *
"""
        return self.python("-c", start + text, **options)


@pytest.fixture
def project(tmp_path, db):
    return Project(tmp_path, db)


@pytest.fixture
def sqlite_project(tmp_path, sqlite_url):
    return Project(tmp_path, sqlite_url)


@pytest.fixture
def postgres_project(tmp_path, postgres_url):
    return Project(tmp_path, postgres_url)
