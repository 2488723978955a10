import pytest

from duetime.lua import LuaError
from duetime.testing import Simulation
from tests.support.fires import eventually
from tests.support.lua import hosted, module, run

NEW = "local s, f = require('TaskScheduler').new(), function() end "
STARTED = "local s = require('TaskScheduler').new({ AutoStart = true }) "


def test_start_stop_and_destroy(tmp_path):
    body = """return s:IsRunning(), s:Start(), s:Start(), s:IsRunning(), s:Stop(), s:IsRunning(),
        s:Destroy(), s:Destroy(), (pcall(s.ScheduleAfter, s, 1, f))"""
    assert run(tmp_path, NEW + body) == (False, True, False, True, True, False, None, None, False)


def test_a_handle_describes_its_task(tmp_path):
    body = """local offer = {}
        local h = s:ScheduleAt(4e9, f, { Target = offer, Name = 'Expire', Metadata = { Id = 7 } })
        local other = s:ScheduleAfter(0.5, f)
        return { h:GetId(), h:GetStatus(), h:IsPending(), h:GetScheduledTime(), h:GetClockKind(),
          h:GetTarget() == offer, h:GetName(), h:GetMetadata().Id, h:Cancel(), h:Cancel(),
          h:GetStatus(), other:GetClockKind(), other:GetName() == nil, s:Cancel(other:GetId()) }"""
    assert run(tmp_path, NEW + body) == [
        *(1, "Pending", True, 4e9, "Unix", True, "Expire", 7),
        *(True, False, "Cancelled", "Runtime", True, True),
    ]


def test_targets_are_told_apart_as_lua_does(tmp_path):
    body = """local targets, counts = { {}, {}, 1, '1', true, false, 0, 'true', f }, {}
        for _, target in ipairs(targets) do s:AddTask(target, 4e9, f) end
        for i, target in ipairs(targets) do counts[i] = s:GetPendingCount(target) end
        return counts, s:CancelTarget(1.0), s:RemoveTask(false, 4e9), s:CancelAt(5),
          s:RemoveTasksByTarget(targets[1]), s:GetPendingCount(), s:Clear()"""
    assert run(tmp_path, NEW + body) == ([1] * 9, 1, 1, 0, 1, 6, 6)


def test_step_runs_overdue_tasks_in_order_and_survives_failures(tmp_path):
    body = """local seen = {}
        local s = require('TaskScheduler').new({ OnError = function(handle, message)
          seen[#seen + 1] = handle:GetStatus() .. ' ' .. message:match('^[^\\n]*\\n[^\\n]*')
        end })
        local last; last = s:ScheduleAt(30, function() seen[#seen + 1] = last:GetStatus() end)
        s:ScheduleAt(10, function() error('boom') end)
        s:ScheduleAt(20, function() while true do end end)
        return s:Step(), s:Step(), last:GetStatus(), last:Cancel(), seen"""
    *results, (boom, spin, last) = run(tmp_path, body)
    assert results == [3, 0, "Completed", False]
    assert boom == "Failed global_logic/main.lua:6: boom\nstack traceback:"
    assert "instructions" in spin
    assert last == "Running"


def test_a_failure_with_no_handler_is_a_warning(tmp_path, caplog):
    run(tmp_path, NEW + "s:ScheduleAt(1, error, { Name = 'n' }) s:Step() warn('a', 1, nil)")
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 2
    assert "Lua task n failed" in caplog.messages[0]
    assert caplog.messages[1] == "Lua: a 1 nil"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("s:ScheduleAfter(-1, f)", "zero or more"),
        ("s:ScheduleAfter(0/0, f)", "zero or more"),
        ("s:ScheduleAt('soon', f)", "unixTime must be a number"),
        ("s:ScheduleAt(math.huge, f)", "not a time"),
        ("s:ScheduleAfter(1)", "callback must be a function"),
        ("s.Start()", "with a colon"),
        ("s:CancelTarget(nil)", "not a target"),
        ("require('TaskScheduler').new({ PollInterval = 0 })", "more than zero"),
    ],
)
def test_bad_calls_name_their_line(tmp_path, call, cause):
    with pytest.raises(LuaError, match=f"main.lua:1: .*{cause}"):
        run(tmp_path, NEW + call)


def test_tasks_follow_a_simulations_clock(tmp_path):
    before = """local function note() mux.record({ os.date('!%M:%S'), time() }) end
        s:ScheduleAfter(2.5, note) s:ScheduleAt(os.time() + 7, note) s:ScheduleAfter(100, note)"""
    app, world = hosted(tmp_path, {"global_logic/a.lua": f"{STARTED} {before} return {{}}"})
    with Simulation(app) as sim:
        sim.advance("1m")
        sim.outage("1m")
        sim.advance("1m")
    assert world.records == [["00:02", 2.5], ["00:07", 7], ["02:00", 120]]


def test_a_handler_can_schedule_a_task(tmp_path):
    body = "local at = time() s:ScheduleAfter(3, function() mux.record(time() - at) end)"
    app, world = hosted(tmp_path, {"global_logic/a.lua": module(body, before=STARTED)})
    with Simulation(app) as sim:
        sim.advance("119s")
    assert world.records == [3]


def test_a_task_that_repeats_at_once_waits_a_poll_interval(tmp_path):
    text = """local function again() mux.record(1) s:ScheduleAfter(0, again) end
        s:ScheduleAfter(0, again)"""
    app, world = hosted(tmp_path, {"global_logic/a.lua": f"{STARTED} {text} return {{}}"})
    with Simulation(app) as sim:
        sim.advance("0.95s")
    assert len(world.records) == 10


def test_a_stopped_scheduler_keeps_its_tasks_and_a_reload_drops_them(tmp_path):
    text = """s:ScheduleAfter(5, function() mux.record(1) end)
        return { start = function() s:Start() end }"""
    app, world = hosted(tmp_path, {"global_logic/a.lua": NEW + text})
    with Simulation(app) as sim:
        sim.advance("10s")
        assert world.records == []
        app.lua.module("global_logic/a.lua")["start"]()
        sim.advance("1s")
        app.lua.reload()
        app.lua.module("global_logic/a.lua")["start"]()
        app.lua.reload()
        sim.advance("10s")
    assert world.records == [1]


def test_a_real_runner_dispatches_tasks(tmp_path):
    text = "s:ScheduleAfter(0.05, function() mux.world.pemit(1, 'due') end) return {}"
    app, world = hosted(tmp_path, {"global_logic/a.lua": STARTED + text})
    with app.running():
        assert eventually(lambda: world.heard) == [(1, "due")]
