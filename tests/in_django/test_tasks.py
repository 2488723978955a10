"""The backend for Django's Tasks. Most cases are in project/errands/cases.py."""

from pathlib import Path
from textwrap import indent

import pytest

from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.slow

SETTING, TASK, EXAMPLE, OPTIONS = (code for _, code in blocks(ROOT / "docs/django-tasks.md", "py"))


def settings_of_the_manual():
    exec(SETTING + OPTIONS, names := {})
    tasks = names["TASKS"]
    tasks["any"] = {"BACKEND": tasks["default"]["BACKEND"], "QUEUES": []}
    # Without the shop, whose isolated work would cost a process for each runner.
    return {"TASKS": tasks, "INSTALLED_APPS": ["duetime.django", "errands"]}


def test_the_cases_and_the_manual_in_a_test_case(sqlite_project):
    project = sqlite_project
    project.settings |= settings_of_the_manual()
    (project.folder / "shop/tasks.py").write_text(TASK.replace("django.tasks", "django_tasks"))
    (project.folder / "manual.py").write_text(f"""
from django.test import TestCase

class Manual(TestCase):
    def test_example(self):
{indent(EXAMPLE, " " * 8)}""")
    assert "OK" in project.manage("test errands.cases manual")


WITH_REAL_RUNNERS = """
import django, multiprocessing, signal, socket
from django.core.management import call_command
from django.db import connections, transaction
from duetime import DuetimeError
from duetime.django import app
from tests.support.fires import eventually

django.setup()
assert "async_tasks:mail" in app._context.model.use_cases(), "no task has been imported yet"
call_command("migrate", run_syncdb=True, verbosity=0)
from errands.models import notes
from errands.tasks import FRAMEWORKS, OF

def has_finished(result):
    result.refresh()
    return result.is_finished

def start_runner():
    connections.close_all()
    command = ("duetime", "run", "--lease", "1s")
    runner = multiprocessing.get_context("fork").Process(target=call_command, args=command)
    runner.daemon = True
    runner.start()
    return runner

tasks = OF[FRAMEWORKS[-1]]
crash = tasks.crash.enqueue()
(first := start_runner()).join()
assert first.exitcode == -signal.SIGKILL
workers = [f"{socket.gethostname()}:{first.pid}"]
crash.refresh()
assert (crash.status, crash.worker_ids) == ("RUNNING", workers)

with transaction.atomic():
    tasks.write.enqueue("lost")
    transaction.set_rollback(True)
with transaction.atomic():
    plain, coroutine = tasks.write.enqueue("plain"), tasks.write_async.enqueue("async")
    echo, failed = tasks.echo.enqueue("\\0", 2**70), tasks.misbehave.enqueue("set")
second = start_runner()
eventually(lambda: all(map(has_finished, (crash, plain, coroutine, echo, failed))))
second.terminate()
second.join()

crash.refresh()
assert crash.worker_ids == [*workers, f"{socket.gethostname()}:{second.pid}"]
assert crash.return_value == 2 and [e.exception_class for e in crash.errors] == [DuetimeError]
assert crash.enqueued_at <= crash.started_at < crash.last_attempted_at <= crash.finished_at
assert notes() == ["async", "plain"] and echo.return_value == [["\\0", 2**70], {}]
assert [error.exception_class for error in failed.errors] == [TypeError]
"""


def test_real_runners_one_of_which_crashes(postgres_project):
    postgres_project.settings |= settings_of_the_manual()
    postgres_project.python("-c", WITH_REAL_RUNNERS)


def test_check_names_each_mistake_and_touches_no_database(sqlite_project):
    mistakes = {
        "QUEUES cannot be 'mail'": {"QUEUES": "mail"},
        "OPTIONS has no key 'timeout'": {"OPTIONS": {"timeout": "1m"}},
        "max_attempts cannot be 0": {"OPTIONS": {"RETRY": {"max_attempts": 0}}},
        "KEEP_FINISHED: ": {"OPTIONS": {"KEEP_FINISHED": "a while"}},
    }
    backend = {"BACKEND": "duetime.django.tasks.Backend"}
    sqlite_project.settings["TASKS"] = {
        str(number): backend | params for number, params in enumerate(mistakes.values())
    }
    said = sqlite_project.manage("check", status=1)
    for number, message in enumerate(mistakes):
        assert said.count(f'TASKS["{number}"]: {message}') == 1, said
    assert not Path(sqlite_project.database["NAME"]).exists()
