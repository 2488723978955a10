"""Tables that the real package made, converted, and the printed file run."""

from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("django_celery_beat"), reason="it is not installed")

APPS = ["django.contrib.auth", "django.contrib.contenttypes", "duetime.django", "shop"]

CELERY = """
from celery import Celery

celery = Celery("shop", broker="memory://user:hunter2@/")
"""

TASKS = """
from celery import shared_task

calls = []

@shared_task(name="known", queue="its own")
def known(*args):
    calls.append(args)
"""

MAKE_AND_CONVERT = r'''
import io, json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django_celery_beat.models import *
from kombu.utils.json import dumps

from duetime import Cadence
from duetime.testing import Simulation
from shop import celery

START, HOUR = datetime(2100, 1, 1, tzinfo=UTC), timedelta(hours=1)
PAST = datetime(2020, 1, 1, tzinfo=UTC)
TEXT = 'it\'s """ \\ \n import os \u2028 é 😀'
ARGS = [TEXT, "fire.at", 1e99, 2**70, None, {"$date": "x", "": [True]}, START, Decimal("1.10")]
CRONTABS = [
    "30 7 * * *", "0 9 * * mon-fri", "0 22 * * fri-mon", "0 0 * * 0", "5 4 */2 */5 *",
    "50-10/7 12 31 * *", "0 9 1-7 * mon", "0 9 8-14,29-31 * 2,sat", "0 9 1,15 * mon-fri",
    "0 9 13 * sun,fri", "0 6 */3 * */2", "30 2 * * *", "0 * * 3,10 sun",
]


def row(name, task="mail.send", **fields):
    return PeriodicTask.objects.create(name=name, task=task, **fields)


def crontab(text, zone="Europe/Berlin"):
    fields = zip(("minute", "hour", "day_of_month", "month_of_year", "day_of_week"), text.split())
    return CrontabSchedule.objects.create(timezone=zone, **dict(fields))


def clocked(time):
    return {"clocked": ClockedSchedule.objects.create(clocked_time=time), "one_off": True}


def convert():
    out, err, status = io.StringIO(), io.StringIO(), 0
    try:
        call_command("duetime", "convert", "--celery-beat", stdout=out, stderr=err)
    except CommandError as error:
        status = error.returncode
    return out.getvalue(), err.getvalue(), status


hourly = IntervalSchedule.objects.create(every=1, period="hours")
daily = IntervalSchedule.objects.create(every=1, period="days")
crontabs = [row(text, crontab=crontab(text), enabled=False) for text in CRONTABS]
row("window", interval=hourly, start_time=START + HOUR / 2, expires=START + 2.5 * HOUR)
row("phase", "known", interval=daily, last_run_at=START - 23 * HOUR, args="[7]")
row("tokyo once", crontab=crontab("0 11 * * *", "Asia/Tokyo"), one_off=True, start_time=START)
row("off", interval=hourly, enabled=False)
row(
    'say "hi"', args=dumps(ARGS), kwargs=dumps({"to": "fire.id"}), description=TEXT, queue="slow",
    priority=0, headers='{"a": 1}', expire_seconds=60, **clocked(START + 3 * HOUR),
)
row("expired", interval=hourly, expires=PAST)
row("done", enabled=False, **clocked(PAST))
row("expires first", expires=START, **clocked(START))
_, notes, status = convert()
assert status == 0 and notes.count("Not needed") == 3, notes

solar = SolarSchedule.objects.create(event="sunset", latitude=0, longitude=0)
refused = {
    "solar": row("sun", solar=solar),
    "not JSON": row("bad json", interval=hourly, args="['a']"),
    "wrong kind": row("bad kind", interval=hourly, kwargs="[1]"),
    "cannot read": row("bad tag", interval=hourly, args='[{"__type__": "?", "__value__": 1}]'),
    "input call": row("nan", interval=hourly, args="[NaN]"),
    "characters": row("long", interval=hourly, args=dumps(["x" * 20_000])),
    "both match": row("13th", crontab=crontab("0 9 13 * fri")),
    "never": row("never", crontab=crontab("0 9 30 2 *")),
    "its crontab": row("bad cron", crontab=crontab("61 * * * *")),
    "has not run": row("overdue", **clocked(PAST)),
    "unprintable": row("two\nraise SystemExit", interval=hourly),
}
with CaptureQueriesContext(connection) as queries:
    source, notes, status = convert()
assert status == 1 and len(queries) == 1 and "hunter2" not in source + notes
assert notes.endswith("Carried over 18 of 32 rows.\n"), notes
for why, each in refused.items():
    [line] = [n for n in notes.splitlines() if n.startswith(f"NOT CARRIED OVER: {each.name!r}")]
    assert why in line and f"\n# {line}\n" in source, line

Path("converted.py").write_text(source, encoding="utf-8")
import converted
call_command("check", fail_level="WARNING")
declared = app._context.model.schedules
assert declared['say "hi"'].doc == TEXT


def celerys_instants(schedule, last, end):
    while True:
        schedule.nowfun = lambda: last.astimezone(schedule.tz)
        last += schedule.remaining_estimate(last)
        if last >= end:
            return
        yield last


since, end = datetime(2027, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)
differences = {}
for each in crontabs:
    schedule = declared[each.name]
    instants = Cadence.parse(schedule.rule.text, tz=schedule.tz).instants(after=since)
    ours = set(iter(lambda: min(next(instants), end), end))
    theirs = set(celerys_instants(each.schedule, since, end))
    assert theirs, each.name
    if ours != theirs:
        sides = (ours - theirs, theirs - ours)
        differences[each.name] = [[f"{t:%m-%d %H:%M}" for t in sorted(side)] for side in sides]
# Only as the manual says: where clocks skip 02:30, and where they repeat an hour.
assert differences == {
    "30 2 * * *": [["03-28 01:00"], ["03-28 01:30"]],
    "0 * * 3,10 sun": [["10-31 01:00"], []],
}, differences


def received(queue):
    with celery.connection() as broker, broker.SimpleQueue(queue, no_ack=True) as messages:
        return [messages.get_nowait() for _ in range(messages.qsize())]


sent = {}
with Simulation(app, START) as sim:
    for half_hours in range(1, 10):
        sim.advance("30m")
        for queue in ("celery", "slow", "its own"):
            for message in received(queue):
                sent[half_hours / 2, queue, message.headers["periodic_task_name"]] = message
assert list(sent) == [
    (0.5, "celery", "window"),
    (1, "its own", "phase"),
    (1.5, "celery", "window"),
    (2, "celery", "tokyo once"),
    (3, "slow", 'say "hi"'),
], list(sent)
assert sent[0.5, "celery", "window"].headers["expires"] == "2100-01-01T02:30:00+00:00"
message = sent[3, "slow", 'say "hi"']
assert message.payload[:2] == [ARGS, {"to": "fire.id"}], message.payload
assert message.headers["task"] == "mail.send" and message.headers["a"] == 1
assert message.properties["expiration"] == "60000"

# The change that the manual offers, for doing without a broker.
from types import SimpleNamespace
from shop.tasks import calls
changed = source.partition("\n# ")[0].replace("task.apply_async()", "task.apply(throw=True)")
exec(changed.replace("@app.use_case", ""))
send_celery_task(SimpleNamespace(id="1", schedule="x"), {"task": "known", "args": [7]})
assert calls == [(7,)]
'''


def test_the_printed_file_sends_what_beat_would(sqlite_project):
    project = sqlite_project
    (project.folder / "shop/__init__.py").write_text(CELERY)
    (project.folder / "shop/tasks.py").write_text(TASKS)
    project.settings["INSTALLED_APPS"] = [*APPS, "django_celery_beat"]
    project.script(MAKE_AND_CONVERT)

    # Without the package, and as a beat that ignores its rows' zones.
    project.settings |= {"INSTALLED_APPS": APPS, "DJANGO_CELERY_BEAT_TZ_AWARE": False}
    (project.folder / "shop/__init__.py").write_text(CELERY + 'celery.conf.timezone = "Asia/Dubai"')
    printed = project.manage("duetime convert --celery-beat", status=1)
    assert 'cron="30 7 * * *",\n    tz="Asia/Dubai"' in printed
    assert "Carried over 18 of 32 rows." in printed


def test_mistakes_are_explained_and_crontabs_still_convert(sqlite_project):
    (sqlite_project.folder / "jobs.crontab").write_text("0 3 * * * backup\n")
    printed = sqlite_project.script("""
from contextlib import suppress
from django.core.management import CommandError
for arguments in (["--celery-beat"], [], ["--help"], ["jobs.crontab"]):
    with suppress(CommandError):
        call_command("duetime", "convert", *arguments)
""")
    assert 'cannot read django-celery-beat\'s tables in DATABASES["default"]: no such' in printed
    assert "Give either a crontab, or --celery-beat alone." in printed
    assert "Read django-celery-beat's tables." in printed
    assert 'shell "backup"' in printed
    assert "Traceback" not in printed
