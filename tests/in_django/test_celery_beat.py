"""Tables that the real package made, converted, and the printed file run."""

from importlib.util import find_spec

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("django_celery_beat"), reason="it is not installed"),
]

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

TOOLS = r'''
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


def convert(*options):
    return duetime("convert", "--celery-beat", *options)


def duetime(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    try:
        call_command("duetime", *arguments, stdout=out, stderr=err)
    except CommandError as error:
        status = error.returncode
    return out.getvalue(), err.getvalue(), status


def received(queue):
    with celery.connection() as broker, broker.SimpleQueue(queue, no_ack=True) as messages:
        return [messages.get_nowait() for _ in range(messages.qsize())]


hourly = IntervalSchedule.objects.create(every=1, period="hours")
'''

MAKE_AND_CONVERT = r"""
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
send_celery_task(SimpleNamespace(id="1", schedule="x", target=None), {"task": "known", "args": [7]})
assert calls == [(7,)]
"""

AS_RECURRENCES = r"""
nine = crontab("0 9 * * *", "Asia/Tokyo")
often = IntervalSchedule.objects.create(every=5, period="seconds")
for number in range(50):
    row(f"user {number}", crontab=nine, kwargs=dumps({"user": number}), enabled=number > 1)
row("rich", args=dumps(ARGS), kwargs=dumps({"at": START}), queue="slow", description="Ours",
    **clocked(START + HOUR))
row("clash", kwargs=dumps({"fire": 1, "call": 2}), **clocked(START + HOUR))
row("often", interval=often, start_time=START + HOUR, expires=START + HOUR + timedelta(seconds=9))
row("huge", crontab=nine, kwargs=dumps({"text": "x" * 20_000}))
row("expired", interval=hourly, expires=PAST)
row("alone", "other", **clocked(START + HOUR))

assert "convert again with --recurrences mail.send" in convert()[1]
assert "Did you mean mail.send?" in convert("--recurrences", "mail.sned")[1]
source, notes, status = convert("--recurrences", "mail.send")
assert status == 1 and source.count("app.schedule(") == 2 and 'min_interval="5s"' in source
assert "NOT CARRIED OVER: 'huge'" in notes and "that of 1 row is left behind" in notes, notes
assert "run: python manage.py duetime recurrences import-celery-beat mail.send" in notes
assert notes.endswith("Carried over 54 of 56 rows.\n") and not list(app.recurrences.list())
IMPORT = ("recurrences", "import-celery-beat", "mail.send")
assert duetime(*IMPORT)[2] == 2

Path("converted.py").write_text(source, encoding="utf-8")
import converted
with Simulation(app, START - HOUR, db=app._context.store.location.address) as sim:
    said, notes, status = duetime(*IMPORT)
    assert status == 1 and "NOT CARRIED OVER: 'huge'" in notes, notes
    assert "53 of 55 rows into mail.send: 53 new, 0 already known; 2 disabled" in said
    one = app.recurrences.get("mail.send", "user 7")
    assert (one.cadence, one.tz, one.input) == ("0 9 * * *", "Asia/Tokyo", {"user": 7}), one
    sim.advance("3h")
    messages = received("celery") + received("slow")
    sent = sorted((m.headers["periodic_task_name"], *m.payload[:2]) for m in messages)
    assert sent == sorted([
        ("alone", [], {}),
        ("clash", [], {"fire": 1, "call": 2}),
        ("rich", ARGS, {"at": START}),
        *[("often", [], {})] * 2,
        *((f"user {number}", [], {"user": number}) for number in range(2, 50)),
    ]), sent

    PeriodicTask.objects.filter(name__in=["huge", "user 9"]).delete()
    PeriodicTask.objects.filter(name="user 0").update(enabled=True)
    said, notes, status = duetime(*IMPORT)
    assert status == 0 and "0 new, 52 already known" in said, said + notes
    assert "left paused here: user 0" in notes and "left as they are: user 9" in notes
"""


def test_rows_that_share_a_task_become_recurrences(project):
    (project.folder / "shop/__init__.py").write_text(CELERY)
    project.settings["INSTALLED_APPS"] = [*APPS, "django_celery_beat"]
    project.script(TOOLS + AS_RECURRENCES)


def test_the_printed_file_sends_what_beat_would(sqlite_project):
    project = sqlite_project
    (project.folder / "shop/__init__.py").write_text(CELERY)
    (project.folder / "shop/tasks.py").write_text(TASKS)
    project.settings["INSTALLED_APPS"] = [*APPS, "django_celery_beat"]
    project.script(TOOLS + MAKE_AND_CONVERT)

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
