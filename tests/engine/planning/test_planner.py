import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from duetime.durations import SECOND
from duetime.store.tables.cursors import CursorFilter
from duetime.times import LATEST
from tests.support.fires import eventually


def test_no_work_starts_before_its_instant_and_none_is_left_out(app):
    starts = []

    @app.schedule("every 40ms", on_misfire="run_all", on_overlap="allow")
    def often(fire):
        starts.append((fire.at.timestamp(), time.time()))

    with app.running():
        eventually(lambda: len(starts) >= 25)
    assert all(started >= instant for instant, started in starts)
    instants = [round(firing.at.timestamp() * 1000) for firing in app.firings("often")]
    assert instants == list(range(instants[0], instants[-1] + 1, 40))


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_pause_begins_after_the_instant_that_is_being_planned(app, fleet):
    app.schedule("every hour", name="hourly")(lambda: None)
    runner = fleet.start(app)
    fleet.settle(runner)
    fleet.clock.advance("1h")

    def is_blocked():
        with fleet.store.read() as tx:
            return tx.session.value(
                """SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock'"""
            )

    with ThreadPoolExecutor() as pool:
        with fleet.store.transaction() as planning:
            cursor_filter = CursorFilter(runner.context.id, LATEST, [])
            assert planning.cursors.lock_due(cursor_filter, 1)
            pausing = pool.submit(app.pause, "hourly")
            eventually(is_blocked)
            fleet.clock.advance(1)
        pausing.result()
    with fleet.store.read() as tx:
        assert tx.schedules.named(["hourly"])["hourly"].paused_at == fleet.clock.time() * SECOND
