import re

import pytest

from duetime.lua import LuaError
from duetime.testing import Simulation
from tests.lua.runtime.stage import Stage
from tests.support.lua import hosted, module

NEW = """function note(...) mux.record({ time(), ... }) end s = require('TaskScheduler').new({
    AutoStart = true, OnError = function(h, message) note(h:GetStatus(), message) end }) """
SPIN = "function() while true do end end"


def test_a_waiting_callback_is_running_and_blocks_nothing(tmp_path):
    stage = Stage(tmp_path, NEW)
    code = """h = s:ScheduleAt(1, function() note(task.wait(2.5)) end)
        s:ScheduleAt(2, function() note('other') end)
        return s:Step(), h:GetStatus(), h:Cancel(), s:Stop(), s:Clear(), s:Destroy()"""
    assert stage.run(code) == (2, "Running", False, True, 0)
    stage.advance(3)
    assert stage.records == [[0, "other"], [2.5, 2.5]]
    assert stage.run("return h:GetStatus()") == "Completed"


def test_an_error_after_a_wait_reaches_on_error_with_its_traceback(tmp_path):
    text = """local function inner() error('boom') end
        s:ScheduleAfter(1, function() task.wait(1) inner() end)"""
    stage = Stage(tmp_path, NEW + text)
    stage.advance(2)
    [[at, status, message]] = stage.records
    assert (at, status) == (2, "Failed")
    assert message.startswith("global_logic/main.lua:2: boom\nstack traceback:")
    assert "main.lua:3:" in message
    assert "duetime" not in message


def test_on_error_may_wait_and_its_own_failure_is_logged(tmp_path, caplog):
    text = """local s = require('TaskScheduler').new({ AutoStart = true,
        OnError = function() mux.record(task.wait(1)) error('second') end })
        s:ScheduleAt(1, function() error('first') end)"""
    stage = Stage(tmp_path, text)
    stage.advance(1)
    [message] = caplog.messages
    assert stage.records == [1]
    assert message.startswith("Lua task 1 failed: global_logic/main.lua:3: first")
    assert "Its OnError failed too: global_logic/main.lua:2: second" in message


def test_spawn_defer_and_delay_take_functions_or_threads_and_arguments(tmp_path):
    stage = Stage(tmp_path, NEW)
    code = """local thread = coroutine.create(note)
        task.delay(2, note, 'delay', 1)
        task.defer(function(...) task.defer(note, 'again') note(...) end, 'defer', 2)
        task.spawn(function(...) note(select('#', ...)) end, nil, nil)
        note('caller')
        return task.delay(1, thread, 'thread') == thread, type(task.defer(type, 1))"""
    assert stage.run(code) == (True, "thread")
    stage.advance(2)
    assert stage.records == [
        *([0, 2], [0, "caller"], [0, "defer", 2], [0, "again"]),
        *([1, "thread"], [2, "delay", 1]),
    ]


def test_an_error_in_a_spawned_thread_is_logged_and_spares_its_spawner(tmp_path, caplog):
    stage = Stage(tmp_path)
    code = "task.spawn(error, 'now') task.spawn(function() task.wait() error({}) end) return 1"
    assert stage.run(code) == 1
    stage.advance(1)
    assert caplog.messages[0].startswith("a Lua thread failed: now")
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 2


@pytest.mark.parametrize(
    "body",
    [
        "pcall(function() note(task.wait(1)) end)",
        "note(select(2, xpcall(function() error(task.wait(1)) end, tonumber)))",
        "coroutine.wrap(function() note(task.wait(1)) end)()",
        "task.delay(1, coroutine.running(), 1) note(coroutine.yield())",
        "task.delay(1, coroutine.resume, coroutine.running()) note(task.wait(5))",
        "task.delay(1, task.spawn, coroutine.running()) note(task.wait(math.huge))",
        "task.delay(9, coroutine.running()) note(task.wait('1'))",
    ],
)
def test_a_callback_completes_however_it_waits_and_leaves_no_alarm(tmp_path, body):
    stage = Stage(tmp_path, f"{NEW} h = s:ScheduleAt(1, function() {body} end)")
    stage.advance(1)
    assert stage.records == [[1, 1]]
    assert (stage.run("return h:GetStatus()"), stage.tasks.close()) == ("Completed", 0)


@pytest.mark.parametrize("cancel", ["task.cancel", "coroutine.close"])
def test_cancelling_closes_a_waiting_thread(tmp_path, cancel):
    text = """h = s:ScheduleAt(1, function()
        local _ <close> = setmetatable({}, { __close = function() note('closed') end })
        thread = coroutine.running() task.wait(5) note('never') end)"""
    stage = Stage(tmp_path, NEW + text)
    stage.advance(1)
    code = f"{cancel}(thread) {cancel}(thread) {cancel}(task.defer(note)) return h:GetStatus()"
    assert stage.run(code) == "Cancelled"
    assert (stage.records, stage.tasks.close()) == ([[1, "closed"]], 0)


def test_finished_threads_are_freed(tmp_path):
    text = """function churn()
        local big = ('x'):rep(200000)
        task.spawn(function(kept) task.wait() end, big .. 1)
        task.cancel(task.delay(1e6, print, big .. 2))
        local failing = big .. 3
        s:ScheduleAt(1, function() task.wait() assert(not failing) end)
        local abandoned = big .. 4
        s:ScheduleAt(1, function() coroutine.yield() return abandoned end)
      end"""
    stage = Stage(tmp_path, NEW + text, max_memory=3 << 20)
    for _ in range(30):
        stage.run("churn()")
        stage.advance(1)
    assert ["assertion failed" in record[2] for record in stage.records] == [True] * 30


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("task.spawn(function() while true do task.wait() note() end end)", 60),
        ("local function again() note() task.defer(again) end task.defer(again)", 70),
        ("local function again() note() task.delay(-1, again) end task.delay(0/0, again)", 60),
        (
            "local function again() note() s:ScheduleAt(0, function() task.defer(again) end) end"
            " task.defer(again)",
            11,
        ),
    ],
)
def test_an_endless_chain_lets_time_pass(tmp_path, text, runs):
    stage = Stage(tmp_path, NEW + text)
    stage.advance(1.01)
    assert len(stage.records) == runs
    assert stage.tasks.seconds_to_next() > 0


def test_each_run_between_waits_has_its_own_instructions(tmp_path):
    text = """s:ScheduleAt(1, function()
        for _ = 1, 5 do for _ = 1, 8000 do end task.wait(1) end
        while true do end end)"""
    stage = Stage(tmp_path, NEW + text, max_instructions=10_000)
    stage.advance(5)
    [[at, status, message]] = stage.records
    assert (at, status) == (5, "Failed")
    assert "main.lua:4: it ran more than 10000 instructions" in message


@pytest.mark.parametrize(
    "code",
    [
        f"task.spawn({SPIN})",
        f"while true do pcall(task.spawn, {SPIN}) end",
        "for _ = 1, 5 do task.spawn(function() for _ = 1, 8000 do end end) end",
        "local function f() task.spawn(f) task.spawn(f) end f()",
        f"task.spawn(error, setmetatable({{}}, {{ __tostring = {SPIN} }}))",
        "local t = task.spawn(function() while true do task.wait() end end)"
        " while true do coroutine.resume(t) end",
    ],
)
def test_a_spawned_thread_spends_its_spawners_instructions(tmp_path, code):
    stage = Stage(tmp_path, max_instructions=10_000)
    with pytest.raises(LuaError, match="more than 10000 instructions"):
        stage.run(code)
    assert stage.run("return coroutine.status(task.spawn(task.wait))") == "suspended"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("task.spawn(f)", "nested more than 40 deep. Use task.defer"),
        ("s:ScheduleAt(1, f) s:Step()", "recursion|overflow"),
    ],
)
def test_endless_nesting_is_an_error(tmp_path, caplog, body, cause):
    Stage(tmp_path).run(f"s = require('TaskScheduler').new() function f() {body} end f()")
    assert re.search(cause, caplog.text)


def test_memory_is_limited_after_a_wait_and_after_a_spawn(tmp_path):
    text = """s:ScheduleAt(1, function()
        task.wait(1) task.spawn(type, 1)
        local t = {} while true do t = { t, ('x'):rep(1000) } end end)"""
    stage = Stage(tmp_path, NEW + text, max_memory=1 << 20)
    stage.advance(1)
    assert "not enough memory: Lua may use 1 MiB" in stage.records[0][2]
    with pytest.raises(LuaError, match="not enough memory"):
        stage.run("while true do task.delay(5, print) end")


def test_loading_has_no_effect_and_starts_nothing_that_waits(tmp_path, caplog):
    text = """task.spawn(error, 'early') task.defer(mux.record, 'deferred')
        task.spawn(function() mux.world.pemit(1, 'spawned') task.wait(5) end)"""
    stage = Stage(tmp_path, text, in_use=False)
    assert (stage.tasks.run_due(), stage.world.heard, caplog.messages) == (0, [], [])
    stage.program.put_in_use()
    assert (stage.tasks.run_due(), stage.world.heard) == (1, [(1, "spawned")])
    assert "early" in caplog.text
    assert stage.tasks.close() == 1


def test_a_top_level_cannot_wait_even_if_a_thread_requires_it(tmp_path):
    files = {"packages/slow.lua": "task.wait(1)"}
    [problem] = Stage(tmp_path, "require('slow')", files, in_use=False).program.problems
    assert "at a module's top level. Put the code that waits in task.spawn" in problem.message
    stage = Stage(tmp_path, "", files)
    stage.run("task.spawn(function() mux.record({ pcall(require, 'slow') }) task.wait() end)")
    assert "top level" in stage.records[0][1]
    assert stage.tasks.close() == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("task.wait(1)", "function that the host calls. Put the code that waits in task.spawn"),
        ("coroutine.wrap(string.gsub)('a', '.', task.wait)", "inside a call from a built-in"),
        ("task.delay(print)", "task.delay takes a number of seconds, not a function"),
        ("task.spawn()", "task.spawn takes a function or a thread, not nil"),
        ("task.spawn(coroutine.running())", "is running. Use task.defer"),
        ("task.defer(task.spawn(type, 1))", "has ended"),
        ("task.cancel(coroutine.running())", "is running"),
        ("task.cancel(1)", "task.cancel takes a thread"),
    ],
)
def test_bad_calls_name_their_line(tmp_path, code, cause):
    with pytest.raises(LuaError, match=f"main.lua:1: .*{cause}"):
        Stage(tmp_path, f"function bad() {code} end").run("bad()")


def test_a_handler_spawns_a_thread_that_follows_a_simulations_clock(tmp_path):
    body = """mux.record(select(2, pcall(task.wait)))
        task.spawn(function() mux.record({ task.wait(3), task.wait() }) end)"""
    app, world = hosted(tmp_path, {"global_logic/a.lua": module(body)})
    with Simulation(app) as sim:
        sim.advance("119s")
    refusal, waited = world.records
    assert "in a schedule's handler" in refusal
    assert waited == [3, 0.016667]
