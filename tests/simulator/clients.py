"""What the application and its operators ask for. Each call is a task, and races the rest."""

from contextlib import suppress
from itertools import count

from duetime.errors import AlreadyClaimed, StoreUnavailable, UsageError
from duetime.operations.actions.firings import cancel
from duetime.store.states import State
from tests.simulator.model import history
from tests.simulator.model.history import RECURRING, SECOND
from tests.simulator.scheduler import Process
from tests.simulator.workload import TIMER

_PENDING = (State.NEW, State.RETRYABLE, State.PARKED)
_UNFINISHED = (*_PENDING, State.RUNNING)


class Clients:
    def __init__(self, scheduler, app, database, events, random, zones):
        self._scheduler, self._app, self._database = scheduler, app, database
        self._events, self._random, self._zones = events, random, zones
        self._process = Process("client")
        self._numbers = count()
        self._tenants = []
        self._calls = []

    @property
    def are_done(self):
        return all(call.dead for call in self._calls)

    @property
    def oldest_tenant(self):
        """The next to be replaced."""
        return self._tenants[0]

    def any_tenant(self):
        return self._random.choice(self._tenants)

    def add_tenant(self):
        self._tenants.append(f"t{next(self._numbers)}")
        self._place(self._tenants[-1])

    def move_tenant(self):
        self._place(self.any_tenant())

    def replace_tenant(self):
        self.add_tenant()
        id = self._tenants.pop(0)
        self.call(lambda: self._app.tenants.remove(id), lambda at: self.removal(at, f"tenant:{id}"))

    def removal(self, at, whose):
        pending = [f for f in self._database.firings(*_PENDING) if f.queue == RECURRING]
        return history.Removal(at, whose, *self._database.last_rows(), pending)

    def pause(self, name):
        self.call(lambda: self._app.pause(name), lambda at: history.Paused(at, name))

    def resume(self, name, *, after=0):
        catch_up = self._random.random() < 0.5
        self.call(
            lambda: self._app.resume(name, catch_up=catch_up),
            lambda at: history.Resumed(at, name, catch_up),
            after=after,
        )

    def set_timer(self):
        number, delay = next(self._numbers), self._random.randrange(40)
        key = self._random.choice([None, "a", "b"])

        def event(at):
            timers = [f for f in self._database.firings(*_UNFINISHED) if TIMER in f.queue]
            return history.TimerSet(at, number, key, timers)

        # Without a key, a second try might set a second timer.
        self.call(
            lambda: self._app.schedule_after(delay, TIMER, input={"number": number}, key=key),
            event,
            tries_again=bool(key),
        )

    def cancel(self, states=_UNFINISHED):
        """False if there is nothing to cancel."""
        if not (firings := self._database.firings(*states)):
            return False
        id = self._random.choice(firings).id

        def as_the_application():
            self._app.cancel(id)

        def as_an_operator():
            cancel(self._app._context, id, "an operator")

        call = as_the_application if id.startswith("timer-") else as_an_operator
        self.call(call, lambda at: history.CancelAsked(at, id))
        return True

    def _place(self, id):
        zone = self._random.choice(self._zones)

        def call():
            if id in self._tenants:
                self._app.tenants.add(id, zone)

        def event(at):
            database = self._database
            return history.Placed(at, id, zone, *database.last_rows(), database.fan_outs())

        self.call(call, event)

    def call(self, call, event, *, after=0, tries_again=True):
        """`event` is noted at the commit, since the caller may never hear of it."""

        def run():
            self._scheduler.sleep(after)
            # What it names has ended, is paused, or was lost in a failover.
            with suppress(UsageError, AlreadyClaimed):
                while not _succeeds(call) and tries_again:
                    self._scheduler.sleep(3 * SECOND)

        task = self._scheduler.spawn(self._process, "call", run)
        task.on_commit = lambda: self._events.append(event(self._scheduler.clock.now))
        self._calls.append(task)


def _succeeds(call):
    try:
        call()
    except StoreUnavailable:
        return False
    return True
