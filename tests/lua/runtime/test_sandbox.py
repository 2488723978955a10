import gc
import weakref

import pytest

from duetime import App
from duetime.errors import UsageError
from duetime.lua import LuaError
from tests.support.lua import RecordingWorld, hosted, run

SPIN = "function() while true do end end"
MAIN = "global_logic/main.lua"


def test_modules_have_no_files_processes_or_python(tmp_path):
    names = (
        "io, python, debug, package, dofile, loadfile, os.execute, os.getenv, os.exit, os.remove"
    )
    assert set(run(tmp_path, f"return {names}, string.dump, ('').dump, load('return io')()")) == {
        None
    }


def test_load_takes_only_text(tmp_path):
    assert "binary chunk" in run(tmp_path, r"return select(2, load('\27Lua', 'x', 'b'))")


def test_each_module_has_its_own_globals_and_libraries(tmp_path):
    other = "shared = 1; _G.also = 2; math.pi = 3; mux.world.pemit = nil; string.x = 1; return {}"
    body = "return shared, also, math.pi > 3, type(mux.world.pemit), ('').x"
    found = run(tmp_path, body, {"global_logic/a.lua": other})
    assert found == (None, None, True, "function", None)


def test_a_modules_own_string_functions_work_as_methods(tmp_path):
    body = "function string.twice(s) return s .. s end return ('ab'):twice():upper()"
    assert run(tmp_path, body) == "ABAB"


def test_lua_5_1_names(tmp_path):
    body = """x = 7
        return table.getn({1, 2}), math.pow(2, 3), table.maxn({[5] = 1}), math.mod(7, 4),
          loadstring('return x')(), unpack({'a', 'b'})"""
    assert run(tmp_path, body) == (2, 8, 5, 3, 7, "a", "b")


@pytest.mark.parametrize(
    "body",
    [
        "while true do end",
        f"pcall({SPIN})",
        f"return pcall({SPIN})",
        f"while true do pcall({SPIN}) end",
        f"while true do xpcall({SPIN}, {SPIN}) end",
        f"xpcall(error, {SPIN})",
        f"while true do coroutine.resume(coroutine.create({SPIN})) end",
        f"while true do pcall(coroutine.wrap({SPIN})) end",
        "while true do coroutine.wrap(function() end)() end",
        f"local _ <close> = setmetatable({{}}, {{__close = {SPIN}}}) while true do end",
        f"while true do setmetatable({{}}, {{__gc = {SPIN}}}) end",
        f"load({SPIN})",
        "local function again() return again() end again()",
    ],
)
def test_an_endless_loop_fails_only_its_own_call(tmp_path, body):
    text = f"return {{ spin = function() {body} end, add = function(a, b) return a + b end }}"
    exports = hosted(tmp_path, {MAIN: text})[0].lua.module(MAIN)
    with pytest.raises(LuaError, match="more than 1000000 instructions"):
        exports["spin"]()
    assert exports["add"](1, 2) == 3


@pytest.mark.parametrize(
    "body",
    [
        "local s = ('x'):rep(1 << 27)",
        "local s = 'x' while true do s = s .. s end",
        "local t = {} while true do t[#t + 1] = mux.page() end",
        "local t = {} while true do t = { t, ('x'):rep(1000), os.time() } end",
    ],
)
def test_running_out_of_memory_fails_only_its_own_call(tmp_path, body):
    text = f"return {{ hog = function() {body} end, fine = function() return #('x'):rep(1e6) end }}"
    world = RecordingWorld(page=lambda: "x" * 100_000)
    exports = hosted(tmp_path, {MAIN: text}, world=world, max_memory=4 << 20)[0].lua.module(MAIN)
    for _ in range(2):
        with pytest.raises(LuaError, match="not enough memory: Lua may use 4 MiB"):
            exports["hog"]()
        assert exports["fine"]() == 1_000_000


def test_limits_can_be_raised_after_loading(tmp_path):
    app = App(db=tmp_path / "duetime.db")
    hosted(tmp_path, {MAIN: "for i = 1, 3e6 do end return { big = #('x'):rep(80 << 20) }"}, app=app)
    assert app.lua.modules() == []
    app.lua.configure(max_instructions=10**7)
    assert app.lua.modules() == []
    app.lua.configure(max_memory=256 << 20)
    assert app.lua.module(MAIN) == {"big": 80 << 20}
    assert not app._context.model.warnings


@pytest.mark.parametrize(
    "keys",
    [
        {"max_memory": 0},
        {"max_instructions": "many"},
        {"world": object()},
        {"run_on": 3},
        {"world": RecordingWorld(world=print)},
        {"world": RecordingWorld(**{"a b": print})},
    ],
)
def test_bad_settings_are_refused(keys):
    with pytest.raises(UsageError):
        App().lua.configure(**keys)


def test_ordinary_coroutines_and_error_handling_work(tmp_path):
    body = """local count = coroutine.wrap(function(n)
          while true do n = coroutine.yield(n + 1) end
        end)
        return count(1), count(5), xpcall(error, string.upper, 'boom', 0)"""
    assert run(tmp_path, body) == (2, 6, False, "BOOM")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "error(setmetatable({}, {__tostring = function() return 'mine' end}))",
            "main.lua:1: mine",
        ),
        ("error()", "main.lua:1: nil"),
        ("coroutine.yield()", "outside a coroutine"),
        ("mux.world.pemit(nil, 'x')", "main.lua:1: pemit takes an object's number, not nil"),
        ("mux.world.pemit(1)", "string expected, got nil"),
        ("local function f() return 1 + f() end f()", "instructions|stack overflow"),
    ],
)
def test_errors_explain_themselves(tmp_path, body, cause):
    with pytest.raises(LuaError, match=cause):
        run(tmp_path, body)


def test_values_are_copied_both_ways(tmp_path):
    value = {"list": [1, 2.5, "é", True], 3: {"empty": {}}}
    world = RecordingWorld(**{"world.get": lambda: value})
    body = "mux.record(mux.world.get()) local t = {} t.me = t return t"
    loop = run(tmp_path, body, world=world)
    assert world.records == [value]
    assert loop["me"] is loop


@pytest.mark.parametrize("function", [object, lambda: print, lambda: [1 << 70], lambda: 1 / 0])
def test_no_python_object_reaches_a_module(tmp_path, function):
    body = "local ok, problem = pcall(mux.get) return ok, type(problem)"
    assert run(tmp_path, body, world=RecordingWorld(get=function)) == (False, "string")


def test_a_host_function_may_call_back(tmp_path):
    world = RecordingWorld(twice=lambda function, value: function(function(value)))
    assert run(tmp_path, "return mux.twice(function(n) return n * 3 end, 2)", world=world) == 18


def test_a_replaced_interpreter_is_freed(tmp_path):
    text = """s = require('TaskScheduler').new({ AutoStart = true })
        s:ScheduleAfter(5, function() return s end) return {}"""
    app, _ = hosted(tmp_path, {MAIN: text})
    old = weakref.ref(app.lua._host.program.tasks.interpreter)
    app.lua.reload()
    gc.collect()
    assert old() is None
