import threading

from duetime import App, Retry
from duetime.monitoring.health import Health
from duetime.operations.readiness.report import assess
from tests.support.simulating import outcomes, simulate


def hung_findings(app):
    return [each.severity for each in assess(app._context).findings if each.code == "hung_work"]


def test_a_hung_worker_is_replaced_up_to_a_limit_and_then_the_runner_is_unhealthy(app):
    @app.use_case(timeout="1s")
    def hang():
        sim.sleep("1h")

    app.use_case(lambda: None, name="fine")
    with simulate(app, concurrency=1) as sim:
        for _ in range(4):
            hung, fine = app.schedule_after(0, hang), app.schedule_after("5s", "fine")
            sim.advance("10s")
            assert (hung.status, fine.status) == ("running", "pending")
            sim.advance("1s")
            assert (hung.status, fine.status) == ("dead", "completed")
        assert hung_findings(app) == ["warning"]
        app.schedule_after(0, hang)
        fine = app.schedule_after("5s", "fine")
        sim.advance("1m")
        assert (fine.status, hung_findings(app)) == ("pending", ["error"])
        assert "It replaces no more than 4 workers" in Health(app._context.runner).problems()[0]
        sim.advance("2h")
        assert (fine.status, hung_findings(app)) == ("completed", [])
        assert {firing.attempts for firing in app.firings()} == {1}


def test_neither_a_retry_nor_the_next_firing_starts_beside_a_hung_attempt(app):
    attempts = []

    @app.schedule("*/10 * * * *", timeout="1s", retry=Retry(2, "fixed", "1s"))
    def job(fire):
        attempts.append(fire.attempt)
        if len(attempts) == 1:
            sim.sleep("15m")

    with simulate(app) as sim:
        sim.advance("11m")
        assert hung_findings(app) == ["warning"]
        sim.advance("10m")
        assert outcomes(app) == [("00:10", "running"), ("00:20", "skipped")]
        assert (attempts, hung_findings(app)) == ([1], ["error"])
        sim.advance("5m")
        assert (outcomes(app)[0], hung_findings(app)) == (("00:10", "completed"), [])


def test_a_runner_stops_without_waiting_for_workers_that_it_has_replaced(sqlite_url):
    app, gate, ran = App(db=sqlite_url), threading.Event(), threading.Event()
    app.use_case(lambda: gate.wait(120), name="hang", timeout="10ms", retry=Retry(2))
    app.use_case(ran.set, name="fine")
    hung = app.schedule_after(0, "hang")
    with app.running(concurrency=1, lease="1s", drain="10m"):
        app.schedule_after(0, "fine")
        assert ran.wait(60)
    assert hung.status == "pending"
    gate.set()


def test_work_that_hangs_inside_its_transaction_gives_up_its_connection(postgres_url):
    app = App(db=postgres_url, pool_size=4)  # One of them is for work.

    @app.use_case(timeout="1s")
    def work(fire, hangs):
        with fire.transaction() as connection:
            connection.execute("SELECT pg_advisory_xact_lock(7)")
            if hangs:
                sim.sleep("1h")

    with simulate(app) as sim:
        for hangs in (True, False):
            app.schedule_after(0, work, input={"hangs": hangs})
            sim.advance("1m")
        assert [firing.status for firing in app.firings()] == ["dead", "completed"]
