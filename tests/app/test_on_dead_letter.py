import threading

from duetime import App, Retry, Status
from duetime.testing import Simulation
from tests.support.fires import eventually


def fail():
    raise RuntimeError("no card")


def test_the_hook_is_told_once_after_the_last_attempt(app, db):
    paged = []
    app.on_dead_letter(paged.append)
    app.schedule("every day at 03:00", name="bill", retry=Retry(3))(fail)
    app.schedule("every day at 04:00", name="quiet", retry=Retry(on_failure="discard"))(fail)
    with Simulation(app, db=db) as sim:
        sim.advance("1d")
    (firing,) = paged
    assert (firing.schedule, firing.status, firing.attempts) == ("bill", Status.DEAD, 3)
    assert firing.error.endswith("RuntimeError: no card")


def test_a_failing_hook_is_logged_and_the_next_still_runs(caplog):
    app, paged = App(), []
    app.on_dead_letter(lambda firing: 1 / 0)

    @app.on_dead_letter
    async def page(firing):
        paged.append(firing.id)

    app.use_case(fail)
    with Simulation(app) as sim:
        timer = app.schedule_after("1m", fail)
        sim.advance("1h")
    assert paged == [timer.id]
    assert f"on_dead_letter failed for {timer.id}" in caplog.text


def test_a_firing_by_hand_and_an_interrupted_one_page_too():
    app, paged = App(), []
    app.on_dead_letter(lambda firing: paged.append(firing.schedule))
    app.schedule("every year", name="by_hand")(fail)
    app.schedule("every 1h", name="cut", on_crash="dead_letter")(lambda: sim.sleep("1d"))
    with Simulation(app) as sim:
        app.fire("by_hand")
        sim.advance("61m")
        sim.outage("1m")
    assert paged == ["by_hand", "cut"]


def test_a_slow_hook_holds_up_no_work(sqlite_url):
    app, paging, answered = App(db=sqlite_url), threading.Event(), threading.Event()
    app.on_dead_letter(lambda firing: paging.set() or answered.wait(60))
    app.use_case(fail)
    fine = app.use_case(name="fine")(lambda: None)
    with app.running():
        app.schedule_after(0, fail)
        assert paging.wait(30)
        later = app.schedule_after(0, fine)
        eventually(lambda: later.status == Status.COMPLETED)
        answered.set()
