import pytest

from duetime import Retry, Skip
from duetime.operations.queries.failing import failing_queues
from duetime.testing import Simulation
from tests.store.test_plans import cost_of

START = "2026-01-01T00:00:30Z"
RETRIES = {
    "will be tried again": Retry(max_attempts=99, backoff="fixed", delay="150s"),
    "is a dead letter": Retry(max_attempts=1),
    "was discarded": Retry(max_attempts=1, on_failure="discard"),
}
FATES = [*(("sqlite", fate) for fate in RETRIES), ("postgres", "will be tried again")]


def failing(app):
    return [each for each in app.report().findings if each.code == "failing"]


def breakable(broken):
    def work(fire):
        if fire.target in broken:
            raise RuntimeError("no card")

    return work


@pytest.mark.parametrize(("db", "fate"), FATES, indirect=["db"])
def test_a_schedule_is_failing_from_its_first_failure_until_it_recovers(app, db, fate):
    broken = set()
    app.schedule("every 1m", name="bill", retry=RETRIES[fate])(breakable(broken))
    with Simulation(app, start=START, db=db) as sim:
        sim.advance("2m")
        assert app.report().strictly_ready
        broken.add(None)
        sim.advance("4m")
        report = app.report()
        assert (report.ready, report.strictly_ready) == (True, False)
        first = report.findings[0]
        assert (first.code, first.severity, first.schedule) == ("failing", "warning", "bill")
        assert first.message.endswith("since 2026-01-01T00:03:00Z: RuntimeError: no card")
        assert fate in first.advice
        assert "app.firing('bill@20260101T00" in first.advice
        assert "overlap" not in {each.code for each in report.findings}
        broken.clear()
        sim.advance("3m")
        assert not failing(app)
        assert not any("quicker" in each.advice for each in app.report().findings)


@pytest.mark.parametrize("scope", ["per_tenant", "per_recurrence"])
def test_one_targets_success_does_not_hide_anothers_failure(app, db, scope):
    broken = {"b", "c"}
    cadence = ["every 1m"] * (scope == "per_tenant")
    app.schedule(*cadence, name="bill", scope=scope)(breakable(broken))
    with Simulation(app, start=START, db=db) as sim:
        for target in "abc":
            if cadence:
                app.tenants.add(target, "UTC")
            else:
                app.recurrences.put("bill", target, "every 1m")
        sim.advance("2m")
        assert "and other targets since 2026-01-01T00:01:00Z" in failing(app)[0].message
        broken.remove("c")
        sim.advance("1m")
        assert "failing for b since 2026-01-01T00:01:00Z" in failing(app)[0].message
        broken.clear()
        sim.advance("1m")
        assert not failing(app)


@pytest.mark.parametrize(("db", "fate"), FATES, indirect=["db"])
def test_a_use_case_is_failing_until_a_timer_completes(app, db, fate):
    broken = {None}
    remind = app.use_case(name="remind", retry=RETRIES[fate])(breakable(broken))
    with Simulation(app, start=START, db=db) as sim:
        for delay in ("30s", "1m", "2m"):
            app.schedule_after(delay, remind)
        sim.advance("90s")
        (finding,) = failing(app)
        assert finding.message.startswith(
            "use case remind has been failing since 2026-01-01T00:01:00Z:"
        )
        broken.clear()
        sim.advance("1m")
        assert not failing(app)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_work_that_skips_has_recovered_and_advice_comes_last(app, db):
    endings = [Skip("nothing to do"), RuntimeError("no card")]

    @app.schedule("every day at 02:30", tz="Europe/Berlin")
    def bill():
        raise endings.pop()

    with Simulation(app, start=START, db=db) as sim:
        sim.advance("1d")
        codes = [each.code for each in app.report().findings]
        assert (codes[:2], codes[-1]) == (["failing", "dead_letters"], "clock_change")
        sim.advance("1d")
        assert not failing(app)


def test_the_reading_costs_the_same_however_many_have_failed(app):
    def add(tx, first, last):
        tx.session.run(
            f"""WITH RECURSIVE numbers(n) AS (
                    SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
                INSERT INTO duetime_firings (lane, origin, slot, hash, target, instant, due_at,
                                             ready_at, created_at, state)
                SELECT CASE n % 3 WHEN 0 THEN 'fan' WHEN 1 THEN 'poll' ELSE 'timer:work' END,
                       n % 3 / 2 * 4, CASE n % 3 WHEN 0 THEN 4 ELSE n * 4 END,
                       CASE n % 3 WHEN 0 THEN n ELSE 0 END,
                       CASE n % 3 WHEN 0 THEN 't' || n ELSE '' END, n, n, n, 1, 1 + n % 2 * 5
                FROM numbers"""
        )
        tx.session.run(
            f"""INSERT INTO duetime_attempts (firing, number, outcome, finished_at, error)
                SELECT seq, 1, 'failed', NOW(), 'no' FROM duetime_firings
                WHERE instant >= {first}"""
        )

    costs = []
    for rows in ((1, 3_000), (3_001, 9_000)):
        with app._context.store.transaction() as tx:
            add(tx, *rows)
            if tx.session.is_postgres:
                tx.session.run("ANALYZE")
            costs.append(int(cost_of(tx, failing_queues)))
            assert set(failing_queues(tx)) == {"fan", "poll", "timer:work"}
    assert costs[1] < 1.2 * costs[0]
