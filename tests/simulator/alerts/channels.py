"""Stand-ins for the services that alerts go to. They are slow, and fail in spells."""

from duetime.store.tables.alerts import NO_QUEUE
from tests.simulator.model.alerts import RUNNERS, Item
from tests.simulator.model.history import MINUTE, SECOND


class Service:
    """What is behind one URL. All runners share it."""

    def __init__(self, id, world):
        self.id, self._world = id, world
        self._broken_until = 0

    def accepts(self):
        world = self._world
        if world.network.is_calm:
            return True
        if world.random.random() < 0.1:
            longest = world.random.choice([SECOND, SECOND, 3 * MINUTE])
            self._broken_until = world.clock.elapsed + world.random.randrange(longest)
        return world.clock.elapsed >= self._broken_until


class StandIn:
    """One runner's `Channel`. Its messages are lists of items, in place of words."""

    is_mail = False

    def __init__(self, service, world):
        self.id = self.label = service.id
        self._service, self._world = service, world
        self._longest = 25 * SECOND

    def hurry(self):
        self._longest = 9 * SECOND

    def send(self, items, mail_to):
        world, random = self._world, self._world.random
        sending = world.latest_sending(self.id)
        half = random.choice([SECOND, SECOND, self._longest]) // 2
        world.scheduler.sleep(random.randrange(half))
        if is_accepted := self._service.accepts():
            sending.items, sending.arrived_at = items, world.time_passed
            world.note(f"{self.id} is told {items}")
        else:
            world.refusals += 1
        world.scheduler.sleep(random.randrange(half))
        return None if is_accepted else "it is broken"


def items_of(news):
    return [
        Item(each.alert.id, _subject(each.alert), each.stage, each.alert.total, each.more)
        for each in news
    ]


def _subject(alert):
    name = RUNNERS if alert.queue == NO_QUEUE else alert.queue.partition("~")[0]
    return name, str(alert.kind)
