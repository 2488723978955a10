"""The released names stay. To publish another, document it and add it here."""

import re
from importlib import import_module
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import ForwardRef, get_args, get_overloads

import pytest

import duetime
from duetime.app.hosting import RunnerOptions
from duetime.lua import World
from duetime.operations.actions.timers import DurableHandle, TimerKeys
from duetime.operations.explain.why import Explanation
from duetime.operations.forecast.simulate import Change, Forecast, Outlook
from duetime.operations.queries.schedules import ScheduleView
from duetime.operations.readiness.report import Finding, Report
from duetime.operations.records import LedgerEntry, PastAttempt
from duetime.testing import ManualClock, Simulation, make_fire
from duetime.timers import TimerHandle
from duetime.web import dashboard

ROOT = Path(__file__).parent.parent

MODULES = {
    "duetime": "AlreadyClaimed App Cadence DefinitionError DuetimeError Env Fire Firing Retry"
    " Status Target Timers Fail Skip Snooze FiringFilter Recurrence Holidays",
    "duetime.errors": "AlreadyClaimed DefinitionError DuetimeError StoreError StoreUnavailable"
    " UsageError",
    "duetime.django": "app",
    "duetime.django.tasks": "Backend",
    "duetime.lua": "LuaError World",
    "duetime.testing": "ManualClock Simulation make_fire",
    "duetime.web": "dashboard",
}

# What the names below start from. Lower case stands for an instance.
app = duetime.App()
OWNERS = {name: getattr(duetime, name) for name in duetime.__all__} | {
    "ManualClock": ManualClock,
    "Simulation": Simulation,
    "World": World,
    "make_fire": make_fire,
    "dashboard": dashboard,
    "app": app,
    "batch": app.batch(),
    "simulation": Simulation(app),
    "error": duetime.DefinitionError("wrong"),
    "problem": duetime.DefinitionError("wrong").problems[0],
    "DurableHandle": DurableHandle,
    "LedgerEntry": LedgerEntry,
    "PastAttempt": PastAttempt,
    "ScheduleView": ScheduleView,
    "Explanation": Explanation,
    "Report": Report,
    "Finding": Finding,
    "Forecast": Forecast,
    "Outlook": Outlook,
    "Change": Change,
    "TimerHandle": TimerHandle,
}

HANDLE = "id status scheduled_time clock_kind target name metadata"
ATTRIBUTES = {
    "Fire": "id at local previous_at schedule target tenant attempt manual elevated cancelled"
    " state aio owner upstream",
    "Firing": "id schedule target at due_at status attempts reason error use_case name manual"
    " started_at finished_at key input result logs output",
    "LedgerEntry": "recorded_at kind schedule detail actor first last count zone",
    "PastAttempt": "number outcome error started_at finished_at",
    "ScheduleView": "name cadence tz scope work enabled paused next_at ended",
    "Explanation": "at verdict waiting_for message advice firing counts",
    "Report": "ready findings strictly_ready",
    "Finding": "code severity schedule message advice",
    "Forecast": "firings peak_minute peak_firings schedules changes",
    "Outlook": "name firings replayed dropped",
    "Change": "schedule added moved doubled lost",
    "Retry": "max_attempts backoff delay max_delay on_failure",
    "Simulation": "now db aio",
    "simulation": "clock",
    "Status": "PENDING RUNNING COMPLETED FAILED DEAD SKIPPED CANCELLED",
    "Target": "id tz since data",
    "Recurrence": "key cadence tz input owner schedule paused next_at last holidays on_holiday",
    "DurableHandle": HANDLE,
    "TimerHandle": HANDLE,
    "error": "problems",
    "problem": "message fix position warning",
}

# A trailing = marks an optional parameter, and those after * are keywords.
RUNNER = "concurrency= lease= drain= trust_clock= ping= listen= notify="
WORK = "run_as_sudo= timeout= retry= limit="
KEEP = "keep_completed= keep_finished="
TIMER = "input= target= key= name= metadata= run_as_sudo="
CALLS_WITH_TWINS = {
    "app.start": f"* {RUNNER}",
    "app.stop": "",
    "app.fire": "name * at= extra= target= detach= force=",
    "app.pause": "name * reason=",
    "app.resume": "name * catch_up=",
    "app.backfill": "name start end * target= force=",
    "app.retry": "id",
    "app.retry_dead": "schedule * target=",
    "app.cancel_firing": "id",
    "app.retire": "name",
    "app.rewind": "name",
    "app.reload": "",
    "app.migrate": "",
    "app.schedules": "",
    "app.next": "name * count= after= target=",
    "app.why": "name * at= target=",
    "app.overview": "",
    "app.report": "",
    "app.simulate": "start end * outages= against=",
    "app.firing": "id",
    "app.attempts": "id",
    "app.firings": "schedule= target= status= * key= since= until= newest_first= limit=",
    "app.ledger": "schedule=",
    "app.schedule_at": f"when use_case * connection= follows= {TIMER}",
    "app.schedule_after": f"delay use_case * connection= follows= {TIMER}",
    "app.batch": "* connection=",
    "app.status": "handle_or_id",
    "app.reschedule": "handle_or_id when * connection=",
    "app.cancel": "handle_or_id * connection=",
    "app.cancel_target": "target * connection=",
    "app.cancel_at": "when target= * connection=",
    "app.pending_count": "target=",
    "app.tenants.add": "id tz= * since= data=",
    "app.tenants.add_many": "targets",
    "app.tenants.remove": "id",
    "app.tenants.list": "",
    "app.recurrences.check": "schedule cadence * tz= holidays= on_holiday=",
    "app.recurrences.put": "schedule key cadence * tz= input= owner= connection="
    " holidays= on_holiday=",
    "app.recurrences.put_many": "schedule recurrences * connection=",
    "app.recurrences.get": "schedule key",
    "app.recurrences.list": "schedule= * owner=",
    "app.recurrences.pause": "schedule key * connection=",
    "app.recurrences.resume": "schedule key * catch_up= connection=",
    "app.recurrences.remove": "schedule key * connection=",
    "app.recurrences.remove_owner": "owner * connection=",
    "app.lua.attach": "object path",
    "app.lua.attach_many": "objects path",
    "app.lua.detach": "object",
    "app.lua.destroy": "object",
    "app.lua.reload": "",
    "app.lua.command": "text * wizard",
    "app.lua.module_of": "object",
}
CALLS = CALLS_WITH_TWINS | {
    "App": "db= * migrate= keep_completed= keep_finished= pool_size=",
    "app.use_case": f"* name= isolation= formerly= keep_result= keep_logs= {WORK} {KEEP}",
    "app.schedule": "cadence= * name= cron= every= calendar_unit= at= day_of_week= day_of_month="
    " rrule= after= after_outcome="
    " starting= until= tz= scope= stagger= grace= start_within= on_misfire= on_overlap= on_crash="
    f" max_concurrency= use_case= command= gateway= bespoke= input= enabled= systems= doc= {WORK}"
    f" formerly= keep_result= keep_logs= min_interval= business_day= holidays= on_holiday= {KEEP}",
    "app.command": f"name argv= * shell= cwd= env= stdin= {WORK}",
    "app.gateway": f"name * post= put= patch= delete= get= headers= celery= broker= queue= {WORK}"
    " retry_statuses= proxy=",
    "app.limit": "name * rate= max_concurrency=",
    "app.load": "source",
    "app.load_crontab": "path * system=",
    "app.check": "* notify=",
    "app.test_alerts": "notify=",
    "app.load_celery_beat": "celery_app",
    "app.lifespan": "function",
    "app.around_attempt": "function",
    "app.on_dead_letter": "hook",
    "app.run": f"* once= duration= {RUNNER}",
    "app.running": f"* {RUNNER}",
    "app.tenants.source": "function",
    "app.lua.configure": "* world= run_on= max_memory= max_instructions="
    " slice= pumped= keep_completed= keep_finished=",
    "app.lua.pump": "budget",
    "app.lua.modules": "",
    "app.lua.module": "path",
    "batch.schedule_at": f"when use_case * {TIMER}",
    "batch.schedule_after": f"delay use_case * {TIMER}",
    "DurableHandle.cancel": "* connection=",
    "DurableHandle.is_pending": "",
    "DurableHandle.reschedule": "when * connection=",
    "Cadence.parse": "text tz= * holidays= on_holiday=",
    "Holidays": "code= * closed= open= weekend=",
    "Cadence.next_after": "t",
    "Cadence.previous_before": "t",
    "Cadence.instants": "after",
    "Cadence.describe": "",
    "Env": "name",
    "Fire.require_tenant": "id",
    "Fire.complete": "connection",
    "Fail": "reason=",
    "Skip": "reason=",
    "Snooze": "delay reason=",
    "make_fire": "at= * target= tenant= schedule= tz= previous_at= id= attempt= manual= elevated="
    " cancelled= state= connection= owner= upstream=",
    "Fire.transaction": "",
    "Retry": "max_attempts= backoff= delay= max_delay= on_failure=",
    "Target": "id tz= since= data=",
    "Timers": "poll_interval= auto_start= on_error= clock= * max_threads= loop=",
    "Timers.schedule_at": "when callback * target= name= metadata=",
    "Timers.schedule_after": "delay callback * target= name= metadata=",
    "Timers.cancel": "handle_or_id",
    "Timers.cancel_target": "target",
    "Timers.cancel_at": "when target=",
    "Timers.clear": "",
    "Timers.pending_count": "target=",
    "Timers.start": "",
    "Timers.stop": "",
    "Timers.is_running": "",
    "Timers.step": "",
    "Timers.wait_idle": "timeout=",
    "Timers.destroy": "",
    "Timers.add_task": "target when callback",
    "Timers.remove_task": "target when",
    "Timers.remove_tasks_by_target": "target",
    "TimerHandle.cancel": "",
    "TimerHandle.is_pending": "",
    "ManualClock": "start=",
    "ManualClock.time": "",
    "ManualClock.monotonic": "",
    "ManualClock.advance": "duration",
    "ManualClock.set": "time",
    "Simulation": "app start= * db= concurrency= trust_clock= notify=",
    "Simulation.advance": "duration",
    "Simulation.outage": "duration",
    "Simulation.sleep": "duration",
    "World.is_live": "object",
    "World.pemit": "object text",
    "World.resolve": "name",
    "World.functions": "",
    "dashboard": "app * token= read_only= allowed_hosts=",
}


def find(path):
    owner, *names = path.split(".")
    found = OWNERS[owner]
    for name in names:
        found = getattr(found, name)
    return found


def parameters(call):
    """Those of its last overload, if it has any, with `**keys: Unpack[Keys]` spelt out."""
    declared = [call, *get_overloads(call)][-1]
    for parameter in signature(declared).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            (keys,) = get_args(parameter.annotation)
            if isinstance(keys, ForwardRef):
                keys = {"RunnerOptions": RunnerOptions, "TimerKeys": TimerKeys}[
                    keys.__forward_arg__
                ]
            for key in keys.__annotations__:
                yield Parameter(key, Parameter.KEYWORD_ONLY, default=None)
        elif parameter.name != "self":
            yield parameter


@pytest.mark.parametrize("name", MODULES)
def test_a_public_module_exports_exactly_its_names(name):
    module = import_module(name)
    assert sorted(module.__all__) == sorted(MODULES[name].split())
    assert all(hasattr(module, each) for each in module.__all__)


@pytest.mark.parametrize("owner", ATTRIBUTES)
def test_attributes_stay(owner):
    assert [name for name in ATTRIBUTES[owner].split() if not hasattr(find(owner), name)] == []


@pytest.mark.parametrize("path", CALLS)
def test_calls_that_were_valid_stay_valid(path):
    ordered, _, keywords = CALLS[path].partition("*")
    today = Signature(list(parameters(find(path))))

    def bind(ordered, keywords):
        names = [[word.rstrip("=") for word in words] for words in (ordered, keywords)]
        bound = today.bind(*names[0], **{name: name for name in names[1]})
        assert list(bound.arguments) == list(bound.arguments.values())

    bind(ordered.split(), keywords.split())
    bind(*([word for word in words.split() if "=" not in word] for words in (ordered, keywords)))


@pytest.mark.parametrize("path", CALLS_WITH_TWINS)
def test_awaitable_twins_stay(path):
    assert callable(find(path.replace("app.", "app.aio.", 1)))


def test_the_manual_and_the_examples_import_only_public_names():
    patterns = ("README.md", "docs/*.md", "examples/*/*.md", "examples/*/*.py")
    for file in (file for pattern in patterns for file in ROOT.glob(pattern)):
        text = file.read_text()
        for module in re.findall(r"^ *import (duetime\S*)", text, re.MULTILINE):
            assert module in MODULES, file
        for module, names in re.findall(r"^ *from (duetime\S*) import (.*)", text, re.MULTILINE):
            assert set(names.split(", ")) <= set(MODULES.get(module, "").split()), file


def test_every_other_package_says_that_it_is_internal():
    for file in ROOT.glob("src/duetime/**/__init__.py"):
        if ".".join(file.relative_to(ROOT / "src").parent.parts) not in MODULES:
            assert file.read_text().startswith('"""Internal'), file
