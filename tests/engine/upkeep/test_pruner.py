from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from duetime import App, Retry, Target
from duetime.engine.upkeep import pruner, pruning
from duetime.engine.upkeep.pruner import Pruner
from duetime.model.spread import Scatter
from duetime.operations.actions.control import retire
from duetime.operations.queries.schedules import pruned_counts
from duetime.store.tables import tallies
from tests.support.simulating import clock_time, simulate

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr(pruner, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(pruning, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(pruning, "_MANY", 2)


def left(app, queue):
    return [clock_time(firing.at) for firing in app.firings(queue)]


def prune_with(service):
    while service.step() is not None:
        pass


@on_sqlite
def test_each_queue_keeps_its_own_length_of_history(app):
    @app.use_case(keep_completed="5m")
    def work():
        pass

    app.schedule("every 2m", name="inherits", use_case=work)
    app.schedule("every 2m", name="longer", use_case=work, keep_completed="9m")
    app.schedule("every 2m", name="last three", use_case=work, keep_completed=0)
    app.schedule("every 2m", name="default")(lambda: None)
    with simulate(app) as sim:
        app.schedule_after("1m", work)
        app.schedule_after("9m", work)
        for _ in range(6):
            sim.advance("2m")
        assert left(app, "inherits") == left(app, "last three") == ["00:08", "00:10", "00:12"]
        assert left(app, "longer") == ["00:04", "00:06", "00:08", "00:10", "00:12"]
        assert len(left(app, "default")) == 6
        assert left(app, "timer:work") == ["00:09"]
        assert pruned_counts(app._context, "timer:work") == {"completed": 1}


def test_a_runner_that_does_not_declare_a_queue_keeps_it_as_long_as_it_asked(app, db):
    work = app.use_case(lambda: None, name="work", keep_completed="20d")
    for name in ("orphan", "retired"):
        app.schedule("every 1m", name=name, use_case=work)
    with simulate(app) as sim:
        app.schedule_after(0, work)
        sim.advance("5m")
    other = App(db=db, keep_completed="1h")
    with simulate(other, "2026-01-02T00:00:00Z") as sim:
        retire(other._context, "retired", "ada")
        sim.outage("18d")
        sim.advance(0)
        assert len(list(other.firings())) == 5 + 5 + 1
        sim.advance("2d")
        assert len(list(other.firings())) == 3 + 3
    other._context.store.close()


@on_sqlite
def test_rows_that_must_stay_are_read_once(app, monkeypatch):
    kept = app.use_case(lambda: None, name="kept")
    brief = app.use_case(lambda: None, name="brief", keep_completed="1m")
    with simulate(app) as sim:
        for _ in range(12):
            app.schedule_after(0, kept)
        sim.advance("2m")
        visited, prune = [], pruner.prune
        monkeypatch.setattr(pruner, "prune", lambda *it: visited.append(it[1].after) or prune(*it))
        # Each burst leaves the end of the table empty, so SQLite uses its row numbers again.
        for _ in range(3):
            for _ in range(9):
                app.schedule_after(0, brief)
            sim.advance("2m")
            assert left(app, "timer:brief") == []
        assert min(visited) == 12


@on_sqlite
def test_a_timer_that_ends_long_after_its_row_was_read_is_pruned_on_time(app):
    work = app.use_case(lambda: None, name="work", keep_completed="1m", keep_finished="2m")
    with simulate(app) as sim:
        timers = [app.schedule_after(delay, work) for delay in ["1h"] * 4 + ["9h"] * 5]
        sim.advance("30m")
        timers[5].cancel()
        sim.advance("3m")
        assert pruned_counts(app._context, "timer:work") == {"cancelled": 1}
        sim.advance("29m")
        assert pruned_counts(app._context, "timer:work") == {"cancelled": 1, "completed": 4}


def test_pruners_that_work_at_once_tally_each_firing_once(app, monkeypatch):
    monkeypatch.setattr(tallies, "OCCURRENCES_TALLIED", 2)

    @app.schedule(
        "every 1m",
        scope="per_tenant",
        stagger=0,
        retry=Retry(on_failure="discard"),
        keep_completed="1h",
        keep_finished="1h",
    )
    def bill(fire):
        assert fire.target != "t0"

    with simulate(app) as sim:
        app.tenants.add_many(Target(f"t{n}") for n in range(7))
        sim.advance("7m")
        sim.clock.advance("2h")
        context = app._context.runner.context
        with ThreadPoolExecutor() as threads:
            list(threads.map(prune_with, [Pruner(context) for _ in range(3)]))
        with context.read() as tx:
            tally, attempts = (
                tx.tallies.get("bill"),
                tx.session.rows("SELECT 1 FROM duetime_attempts"),
            )
        assert tally.totals == {"completed": 4 * 6, "failed": 4}
        assert sorted(each.total for each in tally.newest) == [1, 1, 6, 6]
        assert len(attempts) == 3


def test_a_scattered_fan_out_loses_only_what_is_old(app):
    app.schedule("every 1m", name="tick", scope="per_tenant", stagger=0, keep_completed="200s")(
        lambda: None
    )
    schedule, work = app._context.model.schedules["tick"], *app._context.model.works.values()
    app._registry.remove(["tick"], [])
    app._registry.add_work(work)
    app._registry.add_schedule(replace(schedule, scatter=Scatter(7, 4)))
    with simulate(app) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(12))
        sim.advance("90s")
        ended = [firing.finished_at for firing in app.firings() if firing.at.minute == 1]
        sim.advance("142s")
        young = [time for time in ended if (sim.now - time).total_seconds() <= 200]
        assert 0 < left(app, "tick").count("00:01") == len(young) < 12
        assert pruned_counts(app._context, "tick") == {"completed": 12 - len(young)}
