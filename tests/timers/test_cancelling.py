import threading
import weakref
from functools import partial

import pytest

from duetime import Status


class Player:
    def greet(self):
        pass


def nothing():
    pass


def test_cancel_succeeds_once_by_handle_or_id(timers):
    first, second, third = (timers.schedule_after(0, nothing) for _ in range(3))
    for expected in True, False:
        results = first.cancel(), timers.cancel(second), timers.cancel(third.id)
        assert results == (expected,) * 3
    assert timers.cancel(99) is False
    assert first.status is Status.CANCELLED
    assert timers.step() == 0


def test_running_or_finished_timer_cannot_be_cancelled(timers, gate):
    handle = timers.schedule_after(0, gate.wait, target="a")
    timers.step()
    assert (handle.cancel(), timers.cancel_target("a"), timers.clear()) == (False, 0, 0)
    gate.set()
    assert timers.wait_idle(20)
    assert (handle.cancel(), handle.status) == (False, Status.COMPLETED)


@pytest.mark.parametrize("target", ["a", "", 0, False, (), [], {}, ([],), Player()])
def test_any_value_groups_timers(timers, target):
    timers.schedule_after(1, nothing, target=target)
    handle = timers.schedule_at(1, nothing, target=target)
    timers.schedule_at(1, nothing, target="other")
    timers.schedule_at(1, nothing)
    assert (timers.pending_count(target), timers.pending_count()) == (2, 4)
    assert timers.cancel_target(target) == 2
    assert (timers.pending_count(target), timers.pending_count()) == (0, 2)
    assert handle.target is target


def test_unhashable_targets_are_told_apart_by_identity(timers):
    target = []
    timers.schedule_after(1, nothing, target=target)
    assert (timers.pending_count([]), timers.pending_count(id(target))) == (0, 0)
    target.append("changed")
    assert timers.cancel_target(target) == 1


def test_target_whose_hash_breaks_strands_no_timer(timers):
    class Row:
        key = 1

        def __hash__(self):
            return 1 // self.key

    row = Row()
    handles = [timers.schedule_after(0, nothing, target=target) for target in (row, "other")]
    row.key = 0
    assert timers.step() == 2
    assert timers.wait_idle(20)
    assert [handle.status for handle in handles] == [Status.COMPLETED] * 2


def test_cancel_at_matches_exact_unix_times_and_optionally_a_target(timers):
    for target in "a", "a", "b", None:
        timers.schedule_at(50, nothing, target=target)
    spared = [timers.schedule_at(50.001, nothing, target="a"), timers.schedule_after(50, nothing)]
    assert [timers.cancel_at(50, "a"), timers.cancel_at(50), timers.cancel_at(50)] == [2, 2, 0]
    assert all(handle.is_pending() for handle in spared)


def test_clear_cancels_everything_and_leaves_timers_usable(timers):
    handles = [timers.schedule_after(0, nothing), timers.schedule_at(0, nothing, target="a")]
    assert timers.clear() == 2
    assert {handle.status for handle in handles} == {Status.CANCELLED}
    timers.schedule_after(0, nothing)
    assert timers.step() == 1


def test_task_spellings_schedule_and_cancel(timers):
    handle = timers.add_task("a", 5, nothing)
    assert (handle.target, handle.scheduled_time, handle.clock_kind) == ("a", 5, "unix")
    for target, when in ("a", 5), ("a", 6), ("b", 5):
        timers.add_task(target, when, nothing)
    assert (timers.remove_task("a", 5), timers.remove_tasks_by_target("a")) == (2, 1)
    assert timers.pending_count() == 1


def test_target_lives_until_its_timer_is_cancelled(timers):
    player = Player()
    alive = weakref.ref(player)
    handle = timers.schedule_after(60, player.greet, target=player)
    del player
    assert handle.target is alive() is not None
    handle.cancel()
    assert (alive(), handle.target) == (None, None)


@pytest.mark.parametrize("method", [Player.greet, len])
def test_finished_timer_keeps_nothing_alive(make_timers, method):
    timers, player = make_timers(on_error=lambda *_: None), Player()
    alive = weakref.ref(player)
    timers.schedule_after(0, partial(method, player), target=player)
    del player
    timers.step()
    assert timers.wait_idle(20)
    assert alive() is None


def test_finalizer_may_cancel_other_timers(timers):
    player = Player()
    weakref.finalize(player, timers.cancel_target, "pet")
    timers.schedule_after(1, nothing, target=player)
    pet = timers.schedule_after(1, nothing, target="pet")
    del player
    assert timers.cancel(1)
    assert pet.status is Status.CANCELLED


def test_when_cancel_races_dispatch_exactly_one_wins(make_timers):
    timers, ran, cancelled = make_timers(auto_start=True), [], []

    def race(numbers):
        for number in numbers:
            handle = timers.schedule_after(0, partial(ran.append, number))
            if number % 50 == 0:
                timers.step()
            if handle.cancel():
                cancelled.append(number)

    racers = [threading.Thread(target=race, args=(range(n, 8000, 4),)) for n in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert timers.wait_idle(20)
    assert ran
    assert sorted(ran + cancelled) == list(range(8000))
