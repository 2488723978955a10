from concurrent.futures import ThreadPoolExecutor

from tests.lua.runtime.stage import Stage

TWO = """local new = require('TaskScheduler').new
    a, b = new({ AutoStart = true }), new({ AutoStart = true })
    function note(what) return function() mux.record(what) end end """


def no_time():
    return False


def test_what_a_slice_does_not_reach_stays_pending_and_in_order(tmp_path):
    stage = Stage(tmp_path, TWO + "h = {} for i = 1, 4 do h[i] = a:ScheduleAt(9, note(i)) end")
    assert stage.tasks.run_due(no_time) == 1
    assert stage.tasks.seconds_to_next() <= 0
    left = stage.run("return h[2]:GetStatus(), a:GetPendingCount(), h[2]:Cancel()")
    assert left == ("Pending", 3, True)
    assert stage.tasks.run_due() == 2
    assert stage.records == [1, 3, 4]
    assert stage.tasks.seconds_to_next() is None


def test_schedulers_take_turns_across_slices(tmp_path):
    text = "for i = 1, 3 do a:ScheduleAt(9, note('a')) b:ScheduleAt(9, note('b')) end"
    stage = Stage(tmp_path, TWO + text)
    while stage.tasks.run_due(no_time):
        pass
    assert "".join(stage.records) == "ababab"


def test_stop_holds_back_the_rest_of_a_slice(tmp_path):
    stage = Stage(tmp_path, TWO + "a:ScheduleAt(1, function() a:Stop() end) a:ScheduleAt(2, print)")
    assert (stage.tasks.run_due(), stage.tasks.seconds_to_next()) == (1, None)
    stage.run("a:Start()")
    assert stage.tasks.run_due() == 1


def test_schedulers_that_feed_each_other_are_paced(tmp_path):
    text = """function ping() b:ScheduleAfter(0, pong) end function pong() a:ScheduleAt(0, ping) end
        pong()"""
    stage = Stage(tmp_path, TWO + text)
    assert stage.tasks.run_due() <= 2
    assert stage.tasks.seconds_to_next() == 0.1


def test_the_next_time_can_be_read_while_lua_runs(tmp_path):
    stage = Stage(tmp_path, TWO + "a:ScheduleAfter(5, print) b:ScheduleAt(os.time() + 60, print)")
    with ThreadPoolExecutor() as pool, stage.tasks.interpreter.lock:
        assert pool.submit(stage.tasks.seconds_to_next).result(timeout=60) == 5
    stage.clock.set(stage.clock.time() + 58)
    assert stage.tasks.seconds_to_next() == 2


def test_close_counts_what_it_drops(tmp_path):
    text = "a:ScheduleAfter(5, print) b:ScheduleAfter(5, print) b:Stop()"
    stage = Stage(tmp_path, TWO + text)
    assert (stage.tasks.close(), stage.tasks.close(), stage.tasks.seconds_to_next()) == (2, 0, None)
