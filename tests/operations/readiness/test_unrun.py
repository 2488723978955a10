"""Work that is skipped or replaced, and whether that is a fault."""

import pytest

from duetime import Skip
from duetime.store.reports.failures import Failures
from duetime.store.reports.health import HealthQueries
from duetime.store.reports.recent import Recent
from duetime.store.states import State
from tests.store.test_plans import cost_of
from tests.support.simulating import simulate

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def found(app, code):
    return [each for each in app.report().findings if each.code == code]


def test_work_that_is_replaced_again_and_again_is_warned_of_until_it_completes(app):
    takes = ["90m"]

    @app.schedule("every 1h", on_overlap="replace")
    async def refresh():
        await sim.sleep(takes[0])

    with simulate(app) as sim:
        sim.advance("190m")
        assert app.report().strictly_ready
        sim.advance("1h")
        [finding] = found(app, "replaced")
        assert "at least 3 firings in a row, from 2026-01-01T01:00:00Z" in finding.message
        assert "on_overlap skip" in finding.advice
        assert (app.report().ready, app.report().strictly_ready) == (True, False)
        takes[0] = "1m"
        sim.advance("1h")
        assert app.report().strictly_ready


@on_sqlite
@pytest.mark.parametrize("scope", ["per_tenant", "per_recurrence"])
def test_one_targets_success_does_not_hide_that_another_is_always_replaced(app, scope):
    cadence = ["every 1h"] * (scope == "per_tenant")

    @app.schedule(*cadence, scope=scope, stagger=0, on_overlap="replace")
    async def refresh(fire):
        await sim.sleep("90m" if fire.target == "slow" else "1m")

    with simulate(app) as sim:
        for target in ("quick", "slow"):
            if cadence:
                app.tenants.add(target)
            else:
                app.recurrences.put("refresh", target, "every 1h")
        sim.advance("250m")
        [finding] = found(app, "replaced")
        assert finding.message.startswith("refresh is not completing for slow: ")


@on_sqlite
def test_replacements_between_pruned_successes_are_not_in_a_row(app):
    @app.schedule("every 1h", on_overlap="replace", keep_completed="2m")
    async def refresh(fire):
        await sim.sleep("90m" if fire.at.hour % 2 else "1m")

    with simulate(app) as sim:
        sim.advance("490m")
        assert [each.status for each in app.firings("refresh")][:3] == ["cancelled"] * 3
        assert not found(app, "replaced")


def test_work_that_raises_skip_is_no_fault_and_hides_none(app):
    @app.schedule("every 1m")
    async def poll(fire):
        await sim.sleep("90s" if fire.at.minute == 3 else "1s")
        raise Skip("nothing new")

    with simulate(app) as sim:
        sim.advance("2m")
        assert [each.status for each in app.firings("poll")] == ["skipped"] * 2
        assert app.report().strictly_ready
        sim.advance("25m")
        assert not found(app, "skipped")
        [overlap] = found(app, "overlap")
        assert "skipped 1 firing " in overlap.message


def test_work_that_raises_skip_is_no_fault_once_it_is_pruned(app):
    @app.schedule("every 10m", keep_finished="10m")
    def poll():
        raise Skip("nothing new")

    with simulate(app) as sim:
        sim.advance("2h")
        assert len(list(app.firings("poll"))) < 12
        assert app.report().strictly_ready


def test_the_readings_cost_the_same_however_many_were_skipped_replaced_or_begun(app):
    def read(tx):
        HealthQueries(tx.session).lately_ended(State.SKIPPED, 0, 20)
        Failures(tx.session).replaced_targets("fan", 20)
        Recent(tx.session).begun("fan", 100)

    costs = []
    for first, last in ((1, 3_000), (3_001, 9_000)):
        with app._context.store.transaction() as tx:
            tx.session.run(
                f"""WITH RECURSIVE numbers(n) AS (
                        SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
                    INSERT INTO duetime_firings (lane, origin, slot, hash, target, instant, due_at,
                                                 ready_at, created_at, attempts, state)
                    SELECT 'fan', 0, 4, n, 't' || n, 1, 1, 1, 1, 1, CASE n % 3
                        WHEN 0 THEN {State.SKIPPED} WHEN 1 THEN {State.CANCELLED}
                        ELSE {State.RETRYABLE} END
                    FROM numbers"""
            )
            if tx.session.is_postgres:
                tx.session.run("ANALYZE")
            costs.append(int(cost_of(tx, read)))
    assert costs[1] < 1.2 * costs[0]
