"""Outside tests, where duetime has connections of its own beside Django's."""

import signal

import pytest

pytestmark = pytest.mark.slow


def test_calls_join_atomic_and_the_block_is_the_outermost(project):
    project.script("""
import asyncio, threading
from asgiref.sync import async_to_sync, sync_to_async
from duetime.errors import UsageError

@app.use_case
async def cancelled_twice(fire):
    task, let_go = asyncio.current_task(), threading.Event()
    loop = asyncio.get_running_loop()

    def slow():
        Note.objects.create(text="lost")
        loop.call_soon_threadsafe(task.cancel)
        loop.call_soon_threadsafe(loop.call_later, 0.05, lambda: (task.cancel(), let_go.set()))
        let_go.wait()

    try:
        async with fire.transaction():
            await sync_to_async(slow)()
    except asyncio.CancelledError:
        await Note.objects.acreate(text="later")

@app.use_case
def nested(fire):
    with transaction.atomic(), fire.transaction():
        pass

@app.use_case
def swallows(fire):
    with fire.transaction():
        Note.objects.create(text="lost")
        transaction.set_rollback(True)

@app.use_case
def completes(fire):
    with transaction.atomic():
        Note.objects.create(text="own")
        fire.complete(transaction.get_connection())

with transaction.atomic():
    app.pause("count")
    app.schedule_after(0, write, input={"text": "lost"})
    async_to_sync(app.aio.schedule_after)(0, write, input={"text": "lost"})
    assert app.pending_count() == 2
    transaction.set_rollback(True)
assert app.pause("count") and not app.pending_count()
with transaction.atomic():
    timers = [app.schedule_after(0, each) for each in (nested, swallows, completes)]
    timers.append(app.schedule_after(0, write, input={"text": "kept"}))
    timers.append(app.schedule_after(0, cancelled_twice))
    try:
        app.fire("bill")
    except UsageError as error:
        assert "detach=True" in str(error)
app.run(once=True)
first, second, *rest = (app.firing(timer.id) for timer in timers)
assert "outermost" in first.error and "marked for rollback" in second.error
assert [firing.status for firing in rest] == ["completed"] * 3
assert notes() == ["after kept", "kept", "later", "own"], notes()
""")


def test_recurrences_join_atomic_and_its_savepoints(project):
    project.script("""
from asgiref.sync import async_to_sync
from duetime import Recurrence

app.schedule(name="send", scope="per_recurrence")(lambda: None)
calls = app.recurrences

def stored():
    return [(each.key, each.cadence, each.paused) for each in calls.list()]

def write_each_way():
    calls.put("send", "a", "daily")
    async_to_sync(app.aio.recurrences.put)("send", "e", "daily")
    calls.put_many("send", [Recurrence("f", "daily")])
    assert calls.pause("send", "a") and calls.resume("send", "b") and calls.remove("send", "c")
    assert calls.remove_owner("me") == 1

with transaction.atomic():  # The first also raises the database's format.
    calls.put("send", "lost", "daily")
    transaction.set_rollback(True)
assert not stored()
with transaction.atomic():
    calls.put_many("send", [Recurrence(key, "hourly") for key in "abc"])
    calls.put("send", "d", "hourly", owner="me")
    calls.pause("send", "b")
    before = stored()
    with transaction.atomic():
        write_each_way()
        transaction.set_rollback(True)
assert stored() == before and len(before) == 4
with transaction.atomic():
    write_each_way()
    after = stored()
    transaction.set_rollback(True)
assert stored() == before != after
with transaction.atomic():
    write_each_way()
assert stored() == after
""")


def test_a_connection_that_breaks_in_the_block_costs_no_attempt(postgres_project):
    postgres_project.script("""
from django.db import connection
from tests.support.fires import eventually

tries = []

@app.use_case
def job(fire):
    with fire.transaction(), connection.cursor() as cursor:
        Note.objects.create(text="once")
        tries.append(fire.attempt)
        if len(tries) == 1:
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")

timer = app.schedule_after(0, job)
with app.running(lease="1s"):
    eventually(lambda: timer.status in ("completed", "dead"))
assert (tries, notes()) == ([1, 1], ["once"])
""")


def test_a_fan_out_writes_each_row_once_however_its_runners_die(project):
    project.script("""
app.tenants.add_many(map(str, range(40)))
app.fire("bill", detach=True)
""")
    run = "duetime run --lease 1s --concurrency 4"
    for kill in ("3 before", "7 after", "30 before"):
        # A tenant that an earlier runner has billed kills no later one.
        project.script(
            f"""
import sys
if next(app.firings("bill", target={kill.split()[0]!r})).status == "completed":
    os.kill(os.getpid(), signal.SIGKILL)
call_command(*{run!r}.split())
""",
            status=-signal.SIGKILL,
            KILL=kill,
        )
    project.script("""
from tests.support.fires import eventually
with app.running(lease="1s"):
    eventually(lambda: len(list(app.firings("bill", status="completed"))) == 40)
assert notes() == sorted(map(str, range(40)))
""")


@pytest.mark.parametrize("options", [{"CONN_MAX_AGE": None}, {"OPTIONS": {"pool": True}}])
def test_connections_recover_and_none_is_left_open(postgres_project, postgres_url, options):
    """With an App of its own, as in a project that has not installed ours."""
    postgres_project.database |= options
    postgres_project.database.setdefault("OPTIONS", {})["application_name"] = "work"
    postgres_project.script(f"""
import psycopg
from django.db import connection
from duetime import App
from tests.support.fires import eventually

connection.close()
own, admin = App("own.db"), psycopg.connect({postgres_url!r}, autocommit=True)
OURS = "FROM pg_stat_activity WHERE application_name = 'work' AND datname = current_database()"
own.use_case(name="plain", retry=Retry(9, "fixed", 0))(lambda: Note.objects.count())
own.use_case(name="async", retry=Retry(9, "fixed", 0))(lambda: Note.objects.acount())
with own.running(concurrency=1):
    for name in ("plain", "plain", "async", "async"):
        timer = own.schedule_after(0, name)
        eventually(lambda: timer.status in ("completed", "dead"))
        assert timer.status == "completed"
        admin.execute(f"SELECT pg_terminate_backend(pid, 5000) {{OURS}}")
    timer = own.schedule_after(0, "plain")
    eventually(lambda: timer.status == "completed")
if pool := connection.pool:
    eventually(lambda: pool.get_stats()["pool_available"] == pool.get_stats()["pool_size"])
else:
    eventually(lambda: not admin.execute(f"SELECT 1 {{OURS}}").fetchall())
""")
