import codecs
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from duetime import App, DefinitionError
from duetime.errors import UsageError
from duetime.lua import LuaError
from duetime.sources.loading import load_sources
from tests.support.lua import hosted, module, run, write


def model_of(root, files):
    app = App()
    app.load(write(root, files))
    return app._context.model


def problems_of(root, files):
    with pytest.raises(DefinitionError) as caught:
        model_of(root, files)
    return caught.value.problems


def test_both_logic_folders_are_searched_in_depth(tmp_path):
    files = {
        "global_logic/cleanup.lua": module("", name="nightly_cleanup"),
        "global_logic/a/b/deep.LUA": module(""),
        "global_logic/.#editor.lua": "not Lua",
        "global_logic/notes.txt": "not Lua",
        "object_logic/town/clock.lua": module(""),
        "packages/util.lua": module(""),
    }
    assert {name: s.scope for name, s in model_of(tmp_path, files).schedules.items()} == {
        "global_logic/a/b/deep.LUA:tick": "global",
        "global_logic/cleanup.lua:nightly_cleanup": "global",
        "object_logic/town/clock.lua:tick": "per_object",
    }


def test_every_problem_is_reported_with_its_module_and_line(tmp_path):
    entries = """local f = function() end
    return { schedules = {
      { name = "a", cron = "61 * * * *", handler = f },
      { name = "a", cron = "* * * * *", handler = f },
      { name = "", cron = "* * * * *", handler = f },
      { name = "b", cron = 5 },
      "text",
    } }"""
    files = {
        "global_logic/entries.lua": entries,
        "global_logic/flat.lua": "return { schedules = { name = 'x' } }",
        "global_logic/no_return.lua": "schedules = {}",
        "object_logic/raises.lua": "\nerror('boom')",
        "object_logic/scalar.lua": "return { schedules = 3 }",
        "object_logic/spins.lua": "while true do end",
        "packages/syntax.lua": "local x\n\nx = = 1",
    }
    expected = [
        ("entries.lua", 0, "schedules[5] is a string, not a table"),
        ("entries.lua", 3, "schedule a: the cron minute cannot be 61"),
        ("entries.lua", 4, "duplicate name: schedule a is declared twice"),
        ("entries.lua", 5, "schedules[3] has an empty name"),
        ("entries.lua", 6, "schedule b: its cron is a number, not a string"),
        ("entries.lua", 6, "schedule b has no handler"),
        ("flat.lua", 0, "must be an array"),
        ("no_return.lua", 0, "does not return a table"),
        ("raises.lua", 2, "failed to load: boom"),
        ("scalar.lua", 0, "schedules is a number"),
        ("spins.lua", 1, "more than 1000000 instructions"),
        ("syntax.lua", 3, "syntax error: unexpected symbol"),
    ]
    for problem, (file, line, cause) in zip(problems_of(tmp_path, files), expected, strict=True):
        assert problem.position.file.endswith(file)
        assert problem.position.line == line
        assert cause in problem.message


def test_an_entry_that_never_fires_is_a_warning(tmp_path):
    model = model_of(tmp_path, {"global_logic/off.lua": module("", cron="0 0 31 2 *")})
    assert not model.schedules
    assert "never fires" in model.warnings[0].message


CLEAN = module("\tmux.record([[é\nx]])", name="café", cron="0\t3 * * *", before="-- Zoë's")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.rstrip().encode(),
        f"#!/usr/bin/lua\n{CLEAN}-- the end".encode(),
    ],
    ids=["clean", "bom-crlf", "cr", "utf-16", "cp1252", "no-newline", "shebang"],
)
def test_modules_as_people_save_them(tmp_path, saved):
    app, world = hosted(tmp_path, {"global_logic/é.lua": saved})
    assert app._context.model.schedules["global_logic/é.lua:café"].rule.text == "0 3 * * *"
    app.lua.module("global_logic/é.lua")["schedules"][0]["handler"]()
    assert world.records == ["é\nx"]


def test_a_character_pasted_from_a_web_page_is_explained(tmp_path):
    [problem] = problems_of(tmp_path, {"global_logic/a.lua": "return\u00a0{}"})
    assert "no-break space" in problem.fix


VALUES = st.sampled_from(
    [
        *("nil", "1", "0/0", "true", "{}", "_G", "print", "''", "'a'", r"'\0\255\n'", "' a'"),
        *("'* * * * *'", "'5/2 * 31 2 *'", "('x'):rep(300)", "coroutine.create(print)"),
        *("error()", "error({})", "require('x')", "require('main')", "coroutine.yield()"),
        "setmetatable({}, {__index = error, __pairs = error, __tostring = error})",
    ]
)
TEXTS = st.one_of(
    st.binary(max_size=60),
    st.text(max_size=60),
    st.builds(
        lambda at, cut, text: CLEAN[:at] + text + CLEAN[at + cut :],
        *[st.integers(0, 130)] * 2,
        VALUES,
    ),
    st.builds("return {}".format, VALUES),
    st.builds("return {{ schedules = {} }}".format, VALUES),
    st.builds("return {{ schedules = {{ [{}] = {} }} }}".format, VALUES, VALUES),
    st.builds(
        "return {{ schedules = {{{{ name = {}, cron = {}, handler = {} }}}} }}".format,
        *[VALUES] * 3,
    ),
    st.builds(
        lambda part: "return " + part * 5000, st.sampled_from(["(", "{", "-", "a..", "[[", "'"])
    ),
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(TEXTS)
def test_any_text_loads_or_raises_definition_error(tmp_path, text):
    try:
        model = model_of(tmp_path, {"global_logic/main.lua": text})
    except DefinitionError as error:
        assert all(problem.position.file.endswith("main.lua") for problem in error.problems)
    else:
        assert all(name.startswith("global_logic/main.lua:") for name in model.schedules)


def test_require_searches_the_callers_folder_and_then_packages(tmp_path):
    files = {
        "global_logic/util/near.lua": "return 'global'",
        "global_logic/eager.lua": "require('util.near') return {}",
        "object_logic/far.lua": "return { 'object' }",
        "packages/util/near.lua": "return 'package'",
        "packages/far.lua": "return { require('util.near'), (...) }",
    }
    body = "return require('util.near'), require('far'), require('far') == require('far')"
    assert run(tmp_path, body, files) == ("global", ["package", "far"], True)


@pytest.mark.parametrize("name", ["../outside", "..outside", "/outside", "a..b", "", "link", "io"])
def test_require_cannot_leave_the_root(tmp_path, name):
    write(tmp_path, {"outside.lua": "return 1", "game/packages/kept.lua": ""})
    (tmp_path / "game/packages/link.lua").symlink_to(tmp_path / "outside.lua")
    (tmp_path / "game/packages/loop").symlink_to(tmp_path / "game/packages")
    with pytest.raises(LuaError, match=r"dotted name|not found"):
        run(tmp_path / "game", f"return require('{name}')")


def test_a_circular_require_is_named(tmp_path):
    files = {"global_logic/a.lua": "return require('b')", "packages/b.lua": "return require('b')"}
    [problem] = problems_of(tmp_path, files)
    assert "packages/b.lua is required again" in problem.message


def test_a_module_in_two_source_folders_is_refused(tmp_path):
    folders = [str(write(tmp_path / name, {"global_logic/a.lua": module("")})) for name in "xy"]
    with pytest.raises(DefinitionError, match=r"global_logic/a\.lua is declared twice"):
        load_sources(folders, App)._registry.build()


def test_apps_that_run_as_one_share_their_modules_and_their_world(tmp_path):
    inner, world = hosted(tmp_path / "x", {"global_logic/a.lua": module("mux.record('a')")})
    outer = App(db=tmp_path / "duetime.db")
    outer.load(write(tmp_path / "y", {"global_logic/b.lua": module("mux.record('b')")}))
    outer._absorb(inner)
    for name in sorted(outer._context.model.schedules):
        outer.fire(name)
    assert world.records == ["a", "b"]
    assert inner.lua.modules() == ["global_logic/a.lua", "global_logic/b.lua"]


def test_lupa_is_imported_only_to_load_modules():
    code = "import sys, duetime.lua; duetime.App().lua; sys.exit('lupa' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lupa", None)
    with pytest.raises(UsageError, match=r"\.\[lua\]"):
        model_of(tmp_path, {"global_logic/a.lua": module("")})
