"""The faults. One counts when it takes effect, which for a trap is at some later commit."""

from collections import Counter

from duetime.errors import StoreUnavailable
from tests.simulator.model.history import MINUTE, SECOND
from tests.simulator.runners import LEASE
from tests.simulator.scheduler import Process


class Faults:
    def __init__(self, world):
        self.dealt = Counter()
        self._world, self._random = world, world.random
        self._has_snapshot = False
        usual = self._usual_weights()
        # Runs that lack some kinds reach states which those kinds would keep clearing away.
        self._weights = {
            fault: weight * self._random.choice([0, 1, 1, 2]) for fault, weight in usual.items()
        }
        self._weights[self._lost_answer] += 1

    def deal(self):
        (fault,) = self._random.choices(list(self._weights), list(self._weights.values()))
        fault()

    def _usual_weights(self):
        return {
            self._crash: 3,
            self._freeze: 4,
            self._lost_answer: 6,
            self._failover: 4,
            self._read_only_spell: 2,
            self._clock_step: 1.5,
            self._outage: 0.5,
            self._deploy: 1,
            self._pause: 2,
            self._tenant_move: 3,
            self._tenant_replaced: 0.3,
            self._cancel: 2,
        }

    def _count(self, name):
        self.dealt[name] += 1
        self._world.note(name)

    def _up_to(self, longest):
        return self._random.randrange(longest)

    def _set_trap(self, trap):
        if len(self._world.network.traps) < 3:
            self._world.network.traps.append(trap)

    def _strike_a_runner(self, name, strike):
        """Now, or between two transactions of a step, where a random moment would seldom fall."""
        world = self._world

        def hit(process):
            if process in world.runners.up:
                self._count(name)
                strike(process)

        if self._random.random() < 0.6:
            self._set_trap(lambda: hit(world.scheduler.current.process))
        elif world.runners.up:
            hit(self._random.choice(world.runners.up))

    def _crash(self):
        runners = self._world.runners
        self._strike_a_runner(
            "crash", lambda process: runners.crash(process, restart_after=self._up_to(10 * SECOND))
        )

    def _freeze(self):
        def freeze(process):
            longest = self._random.choice([LEASE // 3, 2 * LEASE])
            process.frozen_until = self._world.clock.elapsed + self._up_to(longest)

        self._strike_a_runner("freeze", freeze)

    def _outage(self):
        """Every runner is down for a while, and tenants and recurrences change meanwhile."""
        world, duration = self._world, self._up_to(20 * MINUTE)
        self._count("outage")
        self._crash_all(restart_after=duration)
        for _ in range(2):
            world.scheduler.run_for(self._up_to(duration // 2 + 1))
            self._tenant_move()
            world.edit_recurrences(3)
        world.scheduler.run_for(duration // 3)

    def _crash_all(self, restart_after):
        for process in list(self._world.runners.processes):
            self._world.runners.crash(process, restart_after=restart_after)

    def _lost_answer(self):
        def lose():
            self._count("lost answer")
            raise StoreUnavailable("the connection was lost during the commit")

        self._set_trap(lose)

    def _failover(self):
        """The replica falls behind at one commit, and takes over a little later."""
        world = self._world

        def fall_behind():
            if not self._has_snapshot:
                self._has_snapshot, kept = True, len(world.events)
                world.database.take_snapshot()
                world.scheduler.spawn(Process("replica"), "main", lambda: take_over(kept))

        def take_over(kept):
            world.scheduler.sleep(self._up_to(self._random.choice([SECOND // 20, 20 * SECOND])))
            self._has_snapshot = False
            if len(world.events) > kept and not world.network.is_calm:
                self._count("failover")
                world.roll_back(kept)

        self._set_trap(fall_behind)

    def _read_only_spell(self):
        world = self._world

        def begin():
            self._count("read-only spell")
            longest = self._random.choice([5 * SECOND, 5 * SECOND, 2 * LEASE])
            world.network.read_only_until = world.clock.elapsed + self._up_to(longest)

        self._set_trap(begin)

    def _clock_step(self):
        self._count("clock step")
        size = self._up_to(self._random.choice([5 * SECOND, 2 * MINUTE]))
        self._world.clock.step(self._random.choice([-size, size]))

    def _deploy(self):
        self._count("deploy")
        self._world.workload.release_a_change()
        for process in self._world.runners.up:
            self._world.runners.restart(process, after=self._up_to(LEASE))

    def _pause(self):
        self._count("pause")
        name = self._random.choice(self._world.workload.names)
        self._world.clients.pause(name)
        self._world.clients.resume(name, after=self._up_to(2 * MINUTE))

    def _tenant_move(self):
        self._count("tenant move")
        self._world.clients.move_tenant()

    def _tenant_replaced(self):
        self._count("tenant replaced")
        self._world.clients.replace_tenant()

    def _cancel(self):
        if self._world.clients.cancel():
            self._count("cancel")
