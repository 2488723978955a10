"""`formerly` on a use case."""

import pytest

from duetime import App


@pytest.fixture
def ran():
    return []


@pytest.fixture
def old(fleet):
    """A producer that knows only the old name."""
    app = App()
    app._context.swap_store(fleet.store)
    return app


@pytest.fixture
def new(fleet, ran):
    app = App()
    app._context.swap_store(fleet.store)
    app.use_case(name="b", formerly="a")(lambda n: ran.append(n))
    return app


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_timers_under_either_name_run(fleet, old, new, ran):
    before, cancelled = (old.schedule_after(10, "a", input={"n": n}) for n in (1, 0))
    runner = fleet.start(new)
    old.schedule_after(20, "a", input={"n": 2})
    new.schedule_after(30, "a", input={"n": 3})
    assert new.cancel(cancelled.id)
    fleet.advance(30, runner)
    assert (ran, before.status) == ([1, 2, 3], "completed")
    assert [firing.use_case for firing in new.firings("timer:b")] == ["a", "a", "a", "b"]
    with fleet.store.read() as tx:
        assert tx.formats.current() == 1


def test_a_key_that_is_held_under_the_old_name_gives_that_timer(old, new):
    held = old.schedule_after(10, "a", input={"n": 1}, key="k")
    assert new.schedule_after(10, "b", input={"n": 2}, key="k") == held
    with new.batch() as batch:
        handles = [batch.schedule_after(10, "b", input={"n": 3}, key=key) for key in "zkj"]
    assert [handle == held for handle in handles] == [False, True, False]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_chain_of_timers_keeps_its_key_across_the_rename(fleet, old, new):
    @new.use_case(formerly="poke")
    def nudge(fire):
        new.schedule_after("1h", nudge, follows=fire)

    old.schedule_after(10, "poke", key="k")
    fleet.advance(10, fleet.start(new))
    assert [firing.use_case for firing in new.firings(key="k")] == ["poke", "nudge"]


@pytest.mark.parametrize(
    ("db", "delay"), [("sqlite", 10), ("sqlite", 30), ("postgres", 20)], indirect=["db"]
)
def test_a_key_that_an_old_producer_sets_again_runs_once(fleet, old, new, ran, delay):
    new.schedule_after(20, "b", input={"n": 1}, key="k")
    again = old.schedule_after(delay, "a", input={"n": 2}, key="k")
    fleet.advance(30, fleet.start(new))
    assert (ran, again.status) == ([1], "skipped")


def test_a_retry_by_hand_does_not_displace_a_timer_under_the_new_name(fleet, old, new, ran):
    dead = old.schedule_after(0, "a", input={"wrong": 1}, key="k")
    runner = fleet.start(new)
    fleet.settle(runner)
    later = new.schedule_after(30, "b", input={"n": 2}, key="k")
    new.retry(dead.id)
    fleet.advance(30, runner)
    assert (ran, later.status) == ([2], "completed")
