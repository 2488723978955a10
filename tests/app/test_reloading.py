"""`app.reload()`, under a fake clock."""

import getpass
import logging
import os
from pathlib import Path

import pytest

from duetime import App
from duetime.errors import DefinitionError
from duetime.monitoring.progress import Progress
from duetime.testing import Simulation
from duetime.work.command import CommandWork
from tests.support.lua import RecordingWorld, module, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("jobs").mkdir()


def hourly(name, more=""):
    return f'schedule {name} {{\n cron "0 * * * *"\n use_case note\n {more}\n}}\n'


def app_with(**files):
    """The app, and the schedules whose firings have ended."""
    write(Path("jobs"), {f"{name}.sched": text for name, text in files.items()})
    app, ran = App(), []
    app.use_case(lambda fire: ran.append(fire.schedule), name="note")
    app.load("jobs")
    return app, ran


def retired(app):
    return {entry.schedule: entry.detail for entry in app.ledger() if entry.kind == "retired"}


def declared(app):
    return sorted(app._context.model.schedules)


def test_files_that_come_and_go_count_even_from_another_working_directory(db, caplog):
    caplog.set_level(logging.INFO)
    app, ran = app_with(a=hourly("A"), b=hourly("B"))
    with Simulation(app, db=db) as sim:
        Path("jobs/b.sched").unlink()
        Path("jobs/c.sched").write_text(hourly("C"))
        Path("jobs/new.py").write_text("1 / 0")
        os.chdir("jobs")
        app.reload()
        sim.advance("1h")
        assert sorted(ran) == ["A", "C"]
        assert retired(app) == {"B": "removed by a reload; 0 pending firings cancelled"}
        assert "orphaned" not in [finding.code for finding in app.report().findings]

        Path("b.sched").write_text(hourly("B"))
        app.reload()
        sim.advance("1h")
        assert sorted(ran[2:]) == ["A", "B", "C"]
    assert "reloaded: 2 schedules; added C; removed B" in caplog.messages
    assert "B is retired, since a reload removed it" in caplog.messages
    assert caplog.text.count("Python sources are not reloaded") == 2


def test_a_bad_file_keeps_every_old_definition():
    app, ran = app_with(a=hourly("A"), b=hourly("B"))
    with Simulation(app) as sim:
        write(Path("jobs"), {"a.sched": hourly("New"), "b.sched": hourly("B", "tz 12")})
        with pytest.raises(DefinitionError, match=r"jobs/b\.sched:4"):
            app.reload()
        sim.advance("1h")
        assert sorted(ran) == declared(app) == ["A", "B"]


def test_a_named_file_that_is_gone_is_a_mistake_and_a_pipe_keeps_its_jobs():
    Path("table").write_text("@daily echo file\n")
    reading, writing = os.pipe()
    os.write(writing, b"@daily echo pipe\n")
    os.close(writing)
    app = App()
    app.load_crontab("table")
    app.load_crontab(f"/dev/fd/{reading}")
    before = declared(app)
    app.reload()
    os.close(reading)
    Path("table").unlink()
    with pytest.raises(DefinitionError, match="table: there is no such file"):
        app.reload()
    assert declared(app) == before and len(before) == 2


def test_a_removed_schedule_is_retired_and_closed_only_after_its_work(db, monkeypatch):
    closed = []
    monkeypatch.setattr(CommandWork, "close", lambda work: closed.append(work.name.name))
    Path("jobs/a.sched").write_text(
        'command slow { shell "true" }\nschedule A { cron "0 * * * *" command slow }'
    )
    app = App()
    app.load("jobs")

    @app.around_attempt
    def take_time(fire):
        sim.sleep("10m")
        yield

    with Simulation(app, db=db) as sim:
        sim.advance("61m")
        Path("jobs/a.sched").unlink()
        app.reload()
        sim.advance("5m")
        assert (retired(app), closed) == ({}, [])
        sim.advance("5m")
        assert (list(retired(app)), closed) == (["A"], ["slow"])
        assert [firing.status for firing in app.firings()] == ["completed"]


def test_it_waits_for_another_runner_that_still_declares_the_schedule(sqlite_url):
    (app, _), (other, _) = app_with(a=hourly("A")), app_with()
    with Simulation(app, db=sqlite_url) as sim:
        with Simulation(other, db=sqlite_url):
            Path("jobs/a.sched").unlink()
            app.reload()
            sim.advance("1s")
            assert not retired(app)
        sim.advance("1s")
        assert list(retired(app)) == ["A"]


def test_a_rename_is_no_removal_and_one_that_the_records_contradict_is_refused(db):
    app, ran = app_with(a=hourly("A"), b=hourly("B"))
    with Simulation(app, db=db) as sim:
        write(Path("jobs"), {"a.sched": "", "b.sched": hourly("B", "formerly A")})
        with pytest.raises(DefinitionError, match="records of their own"):
            app.reload()
        write(Path("jobs"), {"a.sched": hourly("C", "formerly A"), "b.sched": hourly("B")})
        app.reload()
        sim.advance("1h")
        assert (sorted(ran), retired(app)) == (["B", "C"], {})


def test_lua_is_replaced_with_the_other_files_and_only_if_it_has_changed():
    def counter(word):
        text = module(
            f"n = n + 1 mux.record('{word}' .. n)", cron="0 * * * *", before="local n = 0"
        )
        write(Path("jobs"), {"global_logic/count.lua": text})

    (app, _), world = app_with(a=hourly("A")), RecordingWorld()
    app.lua.configure(world=world)
    with Simulation(app) as sim:
        sim.advance("30m")  # Clear of the hour, after which Lua is staggered.
        counter("old")
        for _ in range(2):
            app.reload()
            sim.advance("1h")
        counter("new")
        Path("jobs/a.sched").write_text("schedule {")
        with pytest.raises(DefinitionError):
            app.reload()
        sim.advance("1h")
        Path("jobs/a.sched").write_text(hourly("A"))
        app.reload()
        sim.advance("1h")
        assert world.records == ["old1", "old2", "old3", "new1"]

        Path("jobs/global_logic/count.lua").write_text("return {")
        Path("jobs/a.sched").unlink()
        with pytest.raises(DefinitionError, match=r"count\.lua:1"):
            app.reload()
        assert len(declared(app)) == 2


def test_an_app_that_another_has_absorbed_reloads_that_one():
    (inner, _), outer = app_with(a=hourly("A")), App()
    outer._absorb(inner)
    Path("jobs/a.sched").write_text(hourly("B"))
    inner.reload()
    assert declared(outer) == ["B"]


def test_a_thread_that_makes_no_step_is_stuck():
    app, _ = app_with(a=hourly("A"))
    with Simulation(app) as sim:  # Its services have no threads, so none ever notes a step.
        progress = Progress(app._context.runner)
        assert progress.stuck_service() is None
        sim.advance("5m")
        assert progress.stuck_service() == "heartbeat"


def test_a_cron_folder_is_a_source_and_is_listed_again():
    user = getpass.getuser()
    write(Path("cron.d"), {"one": f"@daily {user} one\n", "stray.py": "1 / 0"})
    app = App()
    app.load("cron.d")
    app.load("cron.d")
    Path("cron.d/two").write_text(f"@daily {user} two\n")
    app.reload()
    assert [name[:3] for name in declared(app)] == ["one", "two"]
