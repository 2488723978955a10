import json
import os
import subprocess
import sys
from datetime import timedelta
from importlib.util import module_from_spec, spec_from_file_location

import pytest
from opentelemetry.sdk.trace import TracerProvider

from duetime.model.target import Target
from duetime.model.work import WorkFailed, WorkName
from duetime.work.function import FunctionWork
from duetime.work.isolated import IsolatedWork
from tests.support.children import is_running, pid_in
from tests.support.fires import FakeFire, eventually, start_attempt

JOBS = """
import asyncio, ctypes, functools, json, os, pathlib, resource, sys
from datetime import datetime, timedelta

HERE = pathlib.Path(__file__).parent

def record(*values):
    (HERE / "seen").write_text(json.dumps(values, default=str))

def look(fire, as_of: datetime, keep: timedelta):
    print('{"is": "failed"}')
    fire.require_tenant("acme")
    record(fire.id, fire.local, fire.local.tzinfo, fire.tenant.data, as_of - keep)

def act(how: str = ""):
    (HERE / "pid").write_text(str(os.getpid()))
    if how == "segfault":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if how == "raise":
        raise KeyError("lost")
    if how == "exit":
        os._exit(7)
    while how == "spin":
        pass

async def wait(fire):
    await asyncio.sleep(0)
    record(fire.attempt)

def span():
    from opentelemetry import trace
    record(trace.get_current_span().get_span_context().span_id)

async def span_awaited():
    span()

@functools.cache
def wrapped():
    record("inner")
"""


@pytest.fixture
def isolate(tmp_path, monkeypatch):
    """Isolates a function of a module that was loaded from a path, and so has no usable name."""
    file = tmp_path / "jobs.py"
    file.write_text(JOBS)
    module = module_from_spec(spec_from_file_location("loaded.by.path", file))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.__loader__.exec_module(module)
    works = []

    def isolate(function):
        if isinstance(function, str):
            function = getattr(module, function)
        function = getattr(function, "__wrapped__", function)
        works.append(IsolatedWork(FunctionWork(WorkName("use_case", "Job"), function)))
        return works[-1]

    yield isolate
    for work in works:
        work.close()


def seen(folder):
    return json.loads((folder / "seen").read_text())


def test_the_child_sees_the_firing_and_typed_inputs(isolate, tmp_path):
    work = isolate("look")
    fire = FakeFire(target="acme", tenant=Target("acme", "Europe/Berlin", data={"plan": "pro"}))
    inputs = {"as_of": fire.at, "keep": timedelta(days=1)}
    work.run(fire, inputs)
    assert seen(tmp_path) == [
        fire.id,
        "2026-03-29 03:00:00+02:00",
        "Europe/Berlin",
        {"plan": "pro"},
        "2026-03-28 01:00:00+00:00",
    ]
    with pytest.raises(WorkFailed, match="PermissionError"):
        work.run(FakeFire(target="other", tenant=Target("other")), inputs)


@pytest.mark.parametrize(
    ("function", "expected"),
    [("wait", 1), ("wrapped", "inner")],
)
def test_coroutines_and_decorated_functions(isolate, tmp_path, function, expected):
    isolate(function).run(FakeFire(), {})
    assert seen(tmp_path) == [expected]


@pytest.mark.parametrize("function", ["span", "span_awaited"])
def test_each_attempt_continues_the_runners_trace(isolate, tmp_path, function):
    work = isolate(function)
    with TracerProvider().get_tracer("test").start_as_current_span("firing") as span:
        work.run(FakeFire(), {})
    assert seen(tmp_path) == [span.get_span_context().span_id]
    work.run(FakeFire(), {})
    assert seen(tmp_path) == [0]


def test_a_child_is_reused_after_an_exception_and_ends_on_close(isolate, tmp_path):
    work = isolate("act")
    with pytest.raises(WorkFailed, match=r"""(?s)jobs.py", line \d+, in act.*KeyError: 'lost'"""):
        work.run(FakeFire(), {"how": "raise"})
    child = pid_in(tmp_path / "pid")
    work.run(FakeFire(), {})
    assert pid_in(tmp_path / "pid") == child != os.getpid()
    work.close()
    assert not is_running(child)


@pytest.mark.parametrize(
    ("how", "message"), [("segfault", "was killed by SIGSEGV"), ("exit", "exited with status 7")]
)
def test_a_crash_costs_only_that_attempt(isolate, how, message):
    work = isolate("act")
    with pytest.raises(WorkFailed, match=message):
        work.run(FakeFire(), {"how": how})
    work.run(FakeFire(), {})


def test_a_cancel_kills_only_its_own_child(isolate, tmp_path):
    work, fire = isolate("act"), FakeFire()
    attempt = start_attempt(work, fire, {"how": "spin"})
    spinning = pid_in(tmp_path / "pid")
    work.run(FakeFire(), {})
    fire.cancel()
    assert "was stopped" in str(attempt.exception(30))
    assert not is_running(spinning)
    assert is_running(pid_in(tmp_path / "pid"))


def test_a_function_that_a_child_cannot_import_is_refused(isolate, tmp_path):
    assert "top level of a module" in str(isolate(lambda: None).refusal())
    (tmp_path / "jobs.py").write_text("import not_installed")
    assert "No module named 'not_installed'" in str(isolate("act").refusal())


SCRIPT = """
from duetime.model.work import WorkName
from duetime.work.function import FunctionWork
from duetime.work.isolated import IsolatedWork
from tests.support.fires import FakeFire

work = IsolatedWork(FunctionWork(WorkName("use_case", "Job"), act))
"""


@pytest.fixture
def script(tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))

    def write(ending):
        (tmp_path / "main.py").write_text(JOBS + SCRIPT + ending)
        return [sys.executable, tmp_path / "main.py"]

    return write


def test_a_busy_child_of_a_script_dies_with_its_killed_runner(script, tmp_path):
    argv = script('if __name__ == "__main__": work.run(FakeFire(), {"how": "spin"})')
    with subprocess.Popen(argv) as runner:
        try:
            child = pid_in(tmp_path / "pid")
            assert child != runner.pid and is_running(child)
        finally:
            runner.kill()
    eventually(lambda: not is_running(child))


def test_a_script_without_a_main_guard_is_told_to_add_one(script):
    argv = script("sys.exit(str(work.refusal()))")
    assert (
        'if __name__ == "__main__"' in subprocess.run(argv, capture_output=True, text=True).stderr
    )
