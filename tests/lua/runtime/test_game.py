import pytest

from duetime.lua import LuaError
from tests.lua.runtime.stage import Stage


def test_a_script_written_for_roblox_runs_and_need_not_return_a_table(tmp_path):
    text = """local Storage = game:GetService("ReplicatedStorage")
        local timers = require(Storage.TaskScheduler).new()
        timers:Start()
        timers:ScheduleAt(os.time() + 30, function() mux.record(time()) end)
        timers:ScheduleAfter(2, function() mux.record(time()) end)"""
    stage = Stage(tmp_path, files={"global_logic/script.lua": text})
    stage.advance(60)
    assert stage.records == [2, 30]


@pytest.mark.parametrize(
    "script",
    [
        "game:GetService('ServerScriptService').TaskScheduler",
        "game:GetService('ReplicatedStorage'):WaitForChild('TaskScheduler', 5)",
        "game.ReplicatedStorage.TaskScheduler",
    ],
)
def test_every_path_leads_to_the_same_module(tmp_path, script):
    assert Stage(tmp_path).run(f"return require({script}) == require('TaskScheduler')")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("game:GetService('Players')", "game has no Players. It has only ReplicatedStorage"),
        ("game.GetService('ReplicatedStorage')", "with a colon"),
        ("require(game.ReplicatedStorage.Signal)", "ReplicatedStorage has no Signal. It holds"),
        ("game.ServerScriptService:WaitForChild('Signal')", "ServerScriptService has no Signal"),
        ("require(game.ReplicatedStorage)", "require takes a dotted name"),
    ],
)
def test_anything_else_is_an_error(tmp_path, code, cause):
    with pytest.raises(LuaError, match=f"main.lua:1: .*{cause}"):
        Stage(tmp_path, f"function bad() {code} end").run("bad()")


@pytest.mark.parametrize("name", ["game", "task"])
@pytest.mark.parametrize(
    "text",
    [
        "X = X or { mine = true }",
        "_G.X = _G.X or { mine = true }",
        "local function setup() if not X then X = { mine = true } end end setup()",
    ],
)
def test_a_module_may_have_its_own_global_of_that_name(tmp_path, name, text):
    assert Stage(tmp_path, text.replace("X", name)).run(f"return {name}.mine")


def test_a_local_or_a_field_of_that_name_hides_nothing(tmp_path):
    stage = Stage(tmp_path, "do local task = { game = 1 } task = nil end -- game = 2")
    assert stage.run("return type(task.wait), type(game.GetService)") == ("function", "function")
