"""Bugs to plant in the engine, one at a time, to show that the simulator can fail."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from duetime.engine.planning import catch_ups, planner
from duetime.engine.running.pool import WorkerPool
from duetime.engine.upkeep.auditor import Auditor
from duetime.engine.upkeep.unparker import Unparker
from duetime.store.tables.catch_ups import CatchUps
from duetime.store.tables.results import Results
from tests.simulator import recurrence_plants
from tests.simulator.alerts import plants as alert_plants
from tests.simulator.holidays import plants as holiday_plants
from tests.simulator.order import plants as order_plants


def unfenced_completion():
    """Completing a firing does not check the claim's token."""
    complete = Results.complete

    def complete_regardless(self, seqs, token, **options):
        take = "UPDATE duetime_firings SET token = :token WHERE seq IN_INTS(:seqs)"
        self._db.run(take, token=token, seqs=seqs)
        return complete(self, seqs, token, **options)

    return patch.object(Results, "complete", complete_regardless)


def no_auditor():
    """A runner never compares the claims that it holds with what it is running."""
    return patch.object(Auditor, "step", lambda _: None)


@contextmanager
def cursor_before_firing():
    """The planner commits a cursor's move, and inserts the firings in a second transaction."""
    step, insert = planner.Planner.step, planner.insert_occurrences

    def step_in_two_commits(self):
        announce = self._on_planned

        def insert_late(owed):
            with self._context.transaction() as tx:
                insert(tx, owed)
            announce(owed)

        with patch.object(self, "_on_planned", insert_late):
            return step(self)

    with (
        patch.object(planner, "insert_occurrences", lambda *_: None),
        patch.object(planner.Planner, "step", step_in_two_commits),
    ):
        yield


def dropped_catch_up():
    """What a tenant is owed after a move is not recorded."""
    return patch.object(CatchUps, "record", lambda *_: None)


def double_catch_up():
    """A tenant that moves during an outage gets the newest missed instant of each zone."""
    return patch.object(catch_ups, "_missed_later", lambda *_: False)


def lost_unpark():
    """Nothing frees a parked firing if a fault comes between its blocker's end and its release."""
    return patch.object(Unparker, "step", lambda _: None)


def kept_hand_back():
    """A Lua firing that has been handed back is still run by the host."""
    hand_back = WorkerPool.hand_back

    def hand_back_and_keep(self, batch):
        waiting = list(batch.waiting)
        hand_back(self, batch)
        if batch.handler.work.host:
            batch.waiting += waiting
            batch.start_by = sys.maxsize

    return patch.object(WorkerPool, "hand_back", hand_back_and_keep)


PLANTS = {
    plant.__name__.replace("_", "-"): plant
    for plant in (
        unfenced_completion,
        no_auditor,
        cursor_before_firing,
        dropped_catch_up,
        double_catch_up,
        lost_unpark,
        kept_hand_back,
        recurrence_plants.edit_fires_at_once,
        recurrence_plants.new_input_for_old_instant,
        recurrence_plants.edit_loses_due_instant,
        recurrence_plants.move_repeats_wall_times,
        recurrence_plants.firing_after_removal,
        recurrence_plants.waiting_is_a_misfire,
        holiday_plants.holiday_fires_twice,
        holiday_plants.holiday_never_fires,
        holiday_plants.holiday_unrecorded,
        *order_plants.ALL,
        *alert_plants.ALL,
    )
}
