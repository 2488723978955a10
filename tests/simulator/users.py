"""The application's users, who keep changing their recurrences. Each call races the rest."""

from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from unittest.mock import patch

from duetime import Recurrence
from duetime.engine.planning import recurrence_planner
from duetime.model import recurrence_planning
from tests.simulator.model import history
from tests.simulator.model.history import (
    MINUTE,
    OFFSETS,
    RECURRING,
    SECOND,
    WALL_GRID,
    Cadence,
    Draft,
)
from tests.simulator.workload import cadence_text

_KEYS = ["r0", "r1", "r2", "r3"]
_CADENCES = [
    *(Cadence(minutes * MINUTE, fixed_time=False) for minutes in (1, 2, 3)),
    *(Cadence(steps * WALL_GRID, fixed_time=True) for steps in (1, 1, 1, 3)),
]


def little_room():
    """So that four recurrences take several batches, and wait for a busy runner."""
    stack = ExitStack()
    stack.enter_context(patch.object(recurrence_planner, "RECURRENCES_AT_ONCE", 2))
    stack.enter_context(patch.object(recurrence_planner, "_ENOUGH_WAITING", 1))
    stack.enter_context(patch.object(recurrence_planning, "INSTANTS_AT_ONCE", 2))
    return stack


class Users:
    def __init__(self, world, app):
        self._app, self._clients, self._events = app, world.clients, world.events
        self._clock, self._random = world.clock, world.random
        self._numbers = count(1)
        self._drafts = {}
        """The last that was sent for each key, which may not be what is stored."""
        self._weights = {
            self._put: 10,
            self.put_many: 1,
            self._pause: 2,
            self._remove: 1,
            self._remove_owner: 0.5,
            self._fire: 1,
            self._backfill: 0.5,
        }

    def act(self):
        (action,) = self._random.choices(list(self._weights), list(self._weights.values()))
        action()

    def put_many(self):
        drafts = {key: self._redraft(key) for key in self._random.sample(_KEYS, 3)}
        records = [
            Recurrence(key, cadence_text(each.cadence), each.zone, _input(each), each.owner)
            for key, each in drafts.items()
        ]
        self._call(
            lambda: self._app.recurrences.put_many(RECURRING, records),
            lambda at: history.Put(at, drafts),
        )

    def _put(self):
        key = self._random.choice(_KEYS)
        draft = self._redraft(key)
        options = {"tz": draft.zone, "input": _input(draft), "owner": draft.owner}
        self._call(
            lambda: self._app.recurrences.put(
                RECURRING, key, cadence_text(draft.cadence), **options
            ),
            lambda at: history.Put(at, {key: draft}),
        )

    def _redraft(self, key):
        """As it was, or with a new input, a new zone, or everything new."""
        choice = self._random.choice
        new = Draft(choice(_CADENCES), choice(list(OFFSETS)), next(self._numbers), self._owner())
        old = self._drafts.get(key, new)
        with_input = old._replace(number=new.number)
        moved = [each._replace(zone=new.zone) for each in (old, with_input)]
        self._drafts[key] = choice([old, with_input, with_input, *moved, new])
        return self._drafts[key]

    def _owner(self):
        return self._random.choice([None, "team", f"tenant:{self._clients.oldest_tenant}"])

    def _pause(self):
        key, catch_up = self._random.choice(_KEYS), self._random.random() < 0.5
        self._call(
            lambda: self._app.recurrences.pause(RECURRING, key),
            lambda at: history.RecurrencePaused(at, key),
        )
        self._clients.call(
            lambda: self._app.recurrences.resume(RECURRING, key, catch_up=catch_up),
            lambda at: history.RecurrenceResumed(at, key, catch_up),
            after=self._random.randrange(3 * MINUTE),
        )

    def _remove(self):
        key = self._random.choice(_KEYS)
        self._call(
            lambda: self._app.recurrences.remove(RECURRING, key),
            lambda at: self._clients.removal(at, key),
        )

    def _remove_owner(self):
        self._call(
            lambda: self._app.recurrences.remove_owner("team"),
            lambda at: self._clients.removal(at, "team"),
        )

    def _fire(self):
        self._request(lambda key: self._app.fire(RECURRING, target=key, detach=True))

    def _backfill(self):
        end = self._clock.now - self._random.randrange(2 * MINUTE)
        times = [datetime.fromtimestamp(t // SECOND, UTC) for t in (end - 3 * MINUTE, end)]
        self._request(lambda key: self._app.backfill(RECURRING, *times, target=key))

    def _request(self, call):
        key, drafts = self._random.choice(_KEYS), []

        def event(at):
            puts = [e for e in self._events if type(e) is history.Put and key in e.drafts]
            drafts.extend(put.drafts[key] for put in puts[-1:])
            return history.Requested(at, key, tuple(drafts))

        self._call(lambda: call(key), event)

    def _call(self, call, event):
        """Some come within a moment of a whole minute, where instants fall."""
        near = max(0, -self._clock.now % MINUTE + self._random.randrange(-SECOND, 3 * SECOND))
        self._clients.call(call, event, after=self._random.choice([0, 0, near]))


def _input(draft):
    return {"number": draft.number}
