import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from duetime import App, DefinitionError, Status
from duetime.errors import UsageError
from duetime.store import Location, store_at
from duetime.testing import ManualClock, Simulation
from tests.support.fires import eventually
from tests.support.lua import RecordingWorld, hosted, module, write

SPEC = Path(__file__).parents[3] / "shared/spec/lua-schedules.txt"
CLOCK = {"object_logic/clock.lua": module("mux.record(ctx.object)")}
TIMED_CLOCK = {"object_logic/clock.lua": module("mux.record({ ctx.object, os.time() })")}
JUST_BEFORE = "2025-12-31T23:59:59Z"


def runner_on(clock, root, db, **options):
    """An app whose real runner follows `clock`."""
    app = App()
    app._context.swap_store(store_at(Location(db), clock=clock))
    return hosted(root, CLOCK, app=app, **options)


@pytest.mark.skipif(not SPEC.exists(), reason="the specification is not beside this checkout")
def test_the_specified_modules_run_unchanged(tmp_path, caplog):
    texts = re.findall(r"^return \{.*?^\}", SPEC.read_text(encoding="utf-8"), re.M | re.S)
    paths = ["global_logic/example.lua", "object_logic/notice.lua", "global_logic/cleanup.lua"]
    app = App()
    app.load(write(tmp_path, dict(zip(paths, texts, strict=True))))
    with caplog.at_level(logging.INFO), Simulation(app, start=29809440 * 60 - 1) as sim:
        app.lua.attach("#12", "notice.lua")
        sim.advance("3h1m")
        firings = list(app.firings(status="completed"))
    assert Counter(firing.schedule for firing in firings) == {
        "global_logic/example.lua:hourly_maintenance": 4,
        "object_logic/notice.lua:hourly_notice": 4,
        "global_logic/cleanup.lua:nightly_cleanup": 1,
    }
    assert next(f for f in firings if "example" in f.schedule).due_at.second == 46
    assert caplog.messages.count("pemit #12: Another hour has passed.") == 4


def test_ctx_holds_exactly_what_is_promised(tmp_path, app, db):
    text = module("mux.record(ctx)", cron="0/5  * * * *")
    _, world = hosted(tmp_path, {"global_logic/a.lua": text, "object_logic/a.lua": text}, app=app)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        app.lua.attach(0, "a.lua")
        sim.advance("10m")
    common = {"event": "schedule", "schedule": "tick", "cron": "0/5  * * * *"}
    assert sorted(world.records, key=len) == [
        {**common, "scope": "global"},
        {**common, "scope": "object", "object": 0, "enactor": 1, "cause": 1},
    ]


def firing_times(objects, minutes):
    seed = 2166136261
    for byte in b"clock.luatick":
        seed = ((seed ^ byte) * 16777619) & (2**64 - 1)
    return [[n, minute * 60 + (seed ^ n ^ minute) % 55] for n in objects for minute in minutes]


@pytest.mark.slow
def test_thousands_of_objects_each_fire_once_at_their_own_second(tmp_path, app, db):
    _, world = hosted(tmp_path, TIMED_CLOCK, app=app)
    with Simulation(app, start=100 * 60 - 1, db=db) as sim:
        app.lua.attach_many(range(5_000), "clock.lua")
        sim.advance("2s")
        assert len(list(app.firings())) < 3_000  # The later seconds have no rows yet.
        sim.advance("58s")
    assert sorted(world.records) == firing_times(range(5_000), [100])


def test_objects_fire_every_minute_and_an_outage_replays_nothing(tmp_path, app, db):
    _, world = hosted(tmp_path, TIMED_CLOCK, app=app)
    objects = [0, 1, 12, 1 << 40, (1 << 63) - 1]
    with Simulation(app, start=100 * 60 - 1, db=db) as sim:
        app.lua.attach_many(objects, "clock.lua")
        sim.advance("2m")
        sim.outage("1h1s")
        sim.advance("119s")
    assert sorted(world.records) == firing_times(objects, [100, 101, 162, 163])


def test_an_object_that_is_gone_before_its_second_is_skipped(tmp_path, app, db):
    _, world = hosted(tmp_path, {**CLOCK, "object_logic/other.lua": "return {}"}, app=app)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        app.lua.attach_many(range(20), "clock.lua")
        sim.advance("1s")
        destroyed, detached, moved, marked, kept = sorted({*range(20)} - {*world.records})[:5]
        assert app.lua.destroy(destroyed) and app.lua.detach(detached)
        app.lua.attach(moved, "other.lua")
        app.lua.attach(kept, "object_logic/clock.lua")
        world.going.add(marked)
        sim.advance("59s")
        first = [f for f in app.firings(status="skipped") if f.at.minute == 0]
        assert {int(f.target) for f in first} == {destroyed, detached, moved, marked}
        assert app.lua.module_of(moved) == "object_logic/other.lua"
        assert app.lua.module_of(detached) is None
    assert set(world.records) == {*range(20)} - {destroyed, detached, moved, marked}


def test_only_destroying_cancels_an_objects_durable_timers(tmp_path, app):
    hosted(tmp_path, CLOCK, app=app)
    decay = app.use_case(name="Decay")(lambda: None)
    app.lua.attach(5, "clock.lua")
    app.schedule_after("1h", decay, target="object:5")
    assert app.lua.detach(5) and not app.lua.detach(5)
    assert app.pending_count() == 1
    assert app.lua.destroy(5) and not app.lua.destroy(5)
    assert app.pending_count() == 0


def test_racing_attachments_leave_an_object_one_module(tmp_path, app):
    paths = [f"object_logic/{name}.lua" for name in "abcd"]
    hosted(tmp_path, dict.fromkeys(paths, module("")), app=app)
    app.tenants.add("7")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: [app.lua.attach(n, path) for n in range(20)], paths))
    counts = re.findall(r"(\d+) objects? attached", app.lua.command("@lua/schedule", wizard=True))
    assert sum(map(int, counts)) == 20
    assert [tenant.id for tenant in app.tenants.list()] == ["7"]


@pytest.mark.parametrize(
    ("object", "path", "cause"),
    [
        (-1, "clock.lua", "not an object"),
        (True, "clock.lua", "not an object"),
        (1 << 63, "clock.lua", "not an object"),
        ("door", "clock.lua", "not an object"),
        (1, "clok.lua", "Did you mean object_logic/clock.lua"),
        (1, "../global_logic/a.lua", "there is no Lua module"),
        (1, "global_logic/a.lua", "is global"),
        (1, "new.lua", "reload first"),
    ],
)
def test_a_bad_attachment_is_refused_before_a_database_is_made(tmp_path, object, path, cause):
    app, _ = hosted(tmp_path, {**CLOCK, "global_logic/a.lua": "return {}"})
    write(tmp_path, {"object_logic/new.lua": "return {}"})
    with pytest.raises(UsageError, match=cause):
        app.lua.attach(object, path)
    assert not (tmp_path / "duetime.db").exists()


def test_an_error_is_logged_and_stops_nothing_else(tmp_path, caplog):
    files = {
        "global_logic/bad.lua": module("require('util').fail()", name="breaks"),
        "global_logic/spin.lua": module("pcall(function() while true do end end)"),
        "global_logic/good.lua": module("mux.record(1)"),
        "packages/util.lua": "return { fail = function()\n error('boom') end }",
    }
    app, world = hosted(tmp_path, files)
    with Simulation(app, JUST_BEFORE) as sim:
        sim.advance("2m")
        assert [firing.attempts for firing in app.firings(status="failed")] == [1] * 4
    assert world.records == [1, 1]
    message = next(text for text in caplog.messages if "boom" in text)
    assert "global_logic/bad.lua:breaks: packages/util.lua:2: boom" in message
    assert re.search(r"stack traceback:.*global_logic/bad\.lua:3:", message, re.S)


def test_two_runners_never_double_a_firing(tmp_path, db):
    clock, world = ManualClock(JUST_BEFORE), RecordingWorld()
    one, two = (runner_on(clock, tmp_path, db, world=world)[0] for _ in range(2))
    one.lua.attach_many(range(200), "clock.lua")
    with one.running(lease="10m"), two.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: len(list(one.firings(status="completed"))) == 200)
    assert sorted(world.records) == list(range(200))


def test_firing_by_hand_runs_an_instant_whose_minute_is_over(tmp_path):
    app, world = hosted(tmp_path, {"global_logic/a.lua": module("mux.record(1)")})
    assert app.fire("global_logic/a.lua:tick", at="2020-01-01T00:00:00Z") == {Status.COMPLETED: 1}
    assert world.records == [1]


def test_reload_swaps_in_new_code_and_new_schedules(tmp_path, app, db):
    _, world = hosted(tmp_path, {"global_logic/a.lua": module("mux.record('old')")}, app=app)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        write(tmp_path, {"global_logic/a.lua": module("mux.record('new')")})
        write(tmp_path, {"global_logic/b.lua": module("mux.record('added')")})
        sim.advance("1m")
        app.lua.reload()
        sim.advance("1m")
    assert sorted(world.records) == ["added", "new", "old"]


def test_what_a_lua_reload_removes_is_an_orphan_until_it_is_retired(tmp_path):
    """Scripts follow a reload with `retire`, which refuses a schedule that is retired already."""
    app, _ = hosted(tmp_path, {"global_logic/a.lua": module("")})
    with Simulation(app, JUST_BEFORE) as sim:
        write(tmp_path, {"global_logic/a.lua": "return {}"})
        app.lua.reload()
        sim.advance("1m")
        assert "orphaned" in [finding.code for finding in app.report().findings]
        app.retire("global_logic/a.lua:tick")
        assert "orphaned" not in [finding.code for finding in app.report().findings]


@pytest.mark.parametrize("fault", ["syntax", "missing", "clash"])
def test_a_failed_reload_keeps_the_old_modules_and_their_state(tmp_path, fault):
    counter = module("n = (n or 0) + 1 mux.record(n)", before="mux.world.pemit(1, 'loaded')")
    app, world = hosted(tmp_path, {"object_logic/count.lua": counter})
    app.schedule("@yearly", name="global_logic/b.lua:tick")(lambda: None)
    with Simulation(app, JUST_BEFORE) as sim:
        app.lua.attach(1, "count.lua")
        sim.advance("1m")
        if fault == "missing":
            (tmp_path / "object_logic/count.lua").unlink()
        else:
            write(tmp_path, {"global_logic/b.lua": module("(" if fault == "syntax" else "")})
        with pytest.raises(DefinitionError, match=r"syntax error|attached to 1 object|twice"):
            app.lua.reload()
        sim.advance("1m")
    assert world.records == [1, 2]
    assert world.heard == [(1, "loaded")]


def test_reload_reaches_a_running_runner(tmp_path, app, db, caplog):
    greeting = "mux.world.pemit(1, '{}') return {{}}".format
    _, world = hosted(tmp_path, {"global_logic/a.lua": greeting("old")}, app=app)
    operator, _ = hosted(tmp_path / "copy", {"global_logic/a.lua": "return {}"}, app=App(db=db))
    with app.running():
        eventually(lambda: world.heard)
        write(tmp_path, {"global_logic/a.lua": "return {"})
        operator.lua.reload()
        eventually(lambda: "the old modules stay" in caplog.text)
        write(tmp_path, {"global_logic/a.lua": greeting("new"), **CLOCK})
        operator.lua.reload()
        eventually(lambda: list(app.ledger("object_logic/clock.lua:tick")))
        eventually(lambda: len(world.heard) == 2)
    operator._context.store.close()
    assert world.heard == [(1, "old"), (1, "new")]


def test_the_text_commands(tmp_path):
    files = {**CLOCK, "global_logic/a.lua": module(""), "object_logic/plain.lua": "return {}"}
    app, world = hosted(tmp_path, files)

    def wizard(text):
        return app.lua.command(text, wizard=True)

    clock = "object_logic/clock.lua (2 objects attached)\n  tick  * * * * *"
    assert wizard("@lua/parent #12=clock.lua") == "#12 now has object_logic/clock.lua."
    assert wizard(" @LUA/Parent  3 = clock.lua\r\n") == "#3 now has object_logic/clock.lua."
    assert wizard("@lua/schedule") == f"{clock}\nglobal_logic/a.lua (global)\n  tick  * * * * *"
    assert wizard("@lua/schedule #12") == f"#12 has {clock}"
    assert wizard("@lua/schedule clock.lua") == f"{clock}\n  objects: #3 #12"
    assert wizard("@lua/schedule global_logic/a.lua").startswith("global_logic/a.lua (global)")
    assert wizard("@lua/parent 12=") == "#12 is detached."
    assert wizard("@lua/schedule 12") == "#12 has no module."
    assert wizard("@lua/parent 12").startswith("give OBJECT=PATH")
    assert wizard("@lua/frob").startswith("Use @lua/check")
    assert wizard("look") is wizard("") is None
    write(tmp_path, {"global_logic/b.lua": module("", before="mux.world.pemit(1, 'hello')")})
    assert wizard("@lua/check") == "Lua is fine: 4 modules, 3 schedules."
    assert len(app.lua.modules()) == 3 and not world.heard
    assert wizard("@lua/reload") == "Lua reloaded: 4 modules, 3 schedules."
    write(tmp_path, {"global_logic/b.lua": module("", before="mux.record(1)")})
    assert "cannot be called while modules load" in wizard("@lua/check")
    assert wizard("@lua/reload").endswith("the old modules stay.")


def test_a_wizard_may_name_an_object(tmp_path):
    world = RecordingWorld()
    world.resolve = {"Tower Clock": 12, "clock.lua": 13}.get
    app, _ = hosted(tmp_path, CLOCK, world=world)

    def wizard(text):
        return app.lua.command(text, wizard=True)

    assert wizard("@lua/parent Tower Clock = clock.lua") == "#12 now has object_logic/clock.lua."
    assert wizard("@lua/schedule Tower Clock").startswith("#12 has object_logic/clock.lua")
    assert wizard("@lua/schedule clock.lua").endswith("objects: #12")
    assert "'Moon' is not an object that the world knows" in wizard("@lua/parent Moon=clock.lua")
    assert "'Moon' is not an object that the world knows" in wizard("@lua/schedule Moon")


def test_a_reload_says_how_many_tasks_it_dropped(tmp_path, caplog):
    text = """local scheduler = require("TaskScheduler").new({ AutoStart = true })
              for _ = 1, 3 do scheduler:ScheduleAfter(60, print) end
              return {}"""
    app, _ = hosted(tmp_path, {"global_logic/a.lua": text})
    with Simulation(app) as sim:
        sim.advance("1s")
        assert app.lua.command("@lua/reload", wizard=True).endswith("Dropped 3 pending tasks.")
    assert "Dropped 3 pending tasks." in caplog.text


def test_retention_comes_from_the_entry_and_then_from_the_host(tmp_path):
    own = module("").replace("cron =", 'keep_completed = "1d", cron =')
    files = {"global_logic/own.lua": own, "global_logic/plain.lua": module("")}
    app, _ = hosted(tmp_path, files, keep_completed="5m")
    with Simulation(app, JUST_BEFORE) as sim:
        sim.advance("20m")
        kept = Counter(firing.schedule for firing in app.firings())
    assert kept["global_logic/own.lua:tick"] == 20
    assert kept["global_logic/plain.lua:tick"] <= 6
    write(tmp_path, {"global_logic/own.lua": own.replace("1d", "soon")})
    assert "schedule tick: keep_completed:" in app.lua.command("@lua/check", wizard=True)


@pytest.mark.parametrize("command", ["check", "schedule", "parent 1=clock.lua", "reload"])
def test_the_text_commands_are_for_wizards_only(tmp_path, command):
    app, _ = hosted(tmp_path, CLOCK)
    assert app.lua.command(f"@lua/{command}", wizard=False) == "Permission denied."
    assert not (tmp_path / "duetime.db").exists()


def test_a_host_reaches_a_modules_other_keys(tmp_path):
    text = (
        "return { commands = { { pattern = 'hi', handler = function(c) return c.enactor end } } }"
    )
    app, _ = hosted(tmp_path, {"object_logic/npc.lua": text})
    app.lua.attach(4, "npc.lua")
    [command] = app.lua.module(app.lua.module_of(4))["commands"]
    assert (command["pattern"], command["handler"]({"enactor": 9})) == ("hi", 9)
