import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lua import module, write

CLOCK = "object_logic/clock.lua"


@pytest.fixture(autouse=True)
def game(duetime, monkeypatch):
    files = {
        CLOCK: module("mux.world.pemit(ctx.object, 'Tick')"),
        "global_logic/cleanup.lua": module("", name="nightly_cleanup", cron="0 3 * * *"),
    }
    monkeypatch.setenv("DUETIME_SOURCE", "game")
    return write(Path("game"), files)


def test_check_reports_each_problem_and_changes_nothing(duetime, game):
    assert duetime("lua check").stdout == "Lua is fine: 2 modules, 2 schedules.\n"
    write(game, {"global_logic/odd.lua": module("", cron="5/15 * * * *")})
    assert "matches only 5" in duetime("lua check").output
    write(game, {"global_logic/a.lua": "return {", "global_logic/b.lua": module("", cron="x")})
    output = duetime("lua check", status=2).output
    assert "game/global_logic/a.lua:1:1: syntax error" in output
    assert "game/global_logic/b.lua:2:" in output
    severities = [each["severity"] for each in duetime.json("lua check", status=2)["problems"]]
    assert severities == ["error", "error", "warning"]
    duetime("lua reload", status=2)
    assert not Path("duetime.db").exists()


def test_attaching_inspecting_detaching_and_destroying(duetime, each_db):
    duetime("lua parent 12=clock.lua")
    duetime("lua parent #7=clock.lua")
    entries = [{"name": "tick", "cron": "* * * * *"}]
    clock = {"module": CLOCK, "scope": "object", "schedules": entries, "attached": 2}
    first, second = duetime.json("lua schedule")
    assert first == clock
    assert duetime.json("lua schedule global_logic/cleanup.lua") == [second]
    assert duetime.json("lua schedule #12") == [clock]
    assert duetime.json("lua schedule clock.lua") == [{**clock, "objects": [7, 12]}]
    assert duetime("lua parent 12=").stdout == "#12 is detached.\n"
    assert duetime("lua destroy #7").stdout == "#7 is destroyed.\n"
    assert "0 objects attached" in duetime("lua schedule").stdout


def test_lua_schedules_are_schedules_like_any_other(duetime):
    names = [each["name"] for each in duetime.json("schedules list")]
    assert sorted(names) == ["global_logic/cleanup.lua:nightly_cleanup", f"{CLOCK}:tick"]
    duetime("lua parent 12=clock.lua")
    duetime(f"schedules fire {CLOCK}:tick --extra")
    [firing] = duetime.json("firings list")
    assert (firing["target"], firing["status"]) == ("12", "completed")


def test_a_missing_attached_module_stops_a_reload_until_it_is_detached(duetime, game):
    duetime("lua parent 12=clock.lua")
    (game / CLOCK).unlink()
    assert "attached to 1 object" in duetime("lua reload", status=2).output
    assert "objects: #12" in duetime("lua schedule clock.lua").stdout
    duetime("lua parent 12=")
    assert "Lua reloaded: 1 module, 1 schedule." in duetime("lua reload").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lua parent 12", "OBJECT=PATH"),
        ("lua parent door=clock.lua", "not an object"),
        ("lua parent 12=clok.lua", "Did you mean"),
        ("lua destroy door", "not an object"),
        ("lua schedule nothing.lua", "no Lua module"),
        ("lua check -s nowhere", "no such file"),
        ("lua check -s game/global_logic", "no Lua modules are loaded"),
    ],
)
def test_wrong_usage_is_explained(duetime, line, cause):
    assert cause in duetime(line, status=2).output


def test_firing_by_hand_shows_what_a_handler_says_and_why_it_failed(duetime, game):
    write(game, {"global_logic/bad.lua": module("error('boom')")})
    duetime("lua parent 12=clock.lua")
    argv = [sys.executable, "-m", "duetime", "schedules", "fire", f"{CLOCK}:tick", "--extra"]
    fired = subprocess.run([*argv, "--target", "#12"], capture_output=True, text=True, check=True)
    assert "pemit #12: Tick" in fired.stderr
    duetime("schedules fire global_logic/bad.lua:tick --extra", status=1)
    assert "boom" in duetime("firings list").stdout


def test_running_once_warns_of_a_missing_attached_module(duetime, game):
    duetime("lua parent 12=clock.lua")
    (game / CLOCK).unlink()
    assert duetime("run --once").stderr.count("missing, but is attached to 1 object") == 1


def test_an_objects_firings_are_found_with_or_without_its_hash_sign(duetime, each_db):
    duetime("lua parent 12=clock.lua")
    [firing] = duetime.json(f"schedules fire {CLOCK}:tick --extra --target 12")["firings"]
    for narrowed in ("", f"--schedule {CLOCK}:tick"):
        assert duetime.json(f"firings list --target #12 {narrowed}") == [firing]


def test_the_coming_instants_of_an_object_take_its_hash_sign(duetime):
    duetime("lua parent 12=clock.lua")
    line = f"schedules next {CLOCK}:tick --after 2026-01-01T00:00:00Z --target"
    assert duetime(line, "#12").stdout == duetime(line, "12").stdout


def test_why_takes_an_objects_hash_sign_without_the_source(duetime, monkeypatch):
    duetime("lua parent 12=clock.lua")
    duetime("run --once")
    monkeypatch.delenv("DUETIME_SOURCE")
    assert duetime.json(f"schedules why {CLOCK}:tick --target #12")["target"] == "12"
