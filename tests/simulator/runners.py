"""The runners' processes, and the supervisor that keeps them up."""

from duetime.durations import DAY
from duetime.engine.settings import Settings
from tests.simulator.model.history import SECOND
from tests.simulator.scheduler import Process
from tests.simulator.threads import SimulatedThreads

LEASE = 30 * SECOND
_KEEP_ALL = {"keep_completed": 365 * DAY, "keep_finished": 365 * DAY}


class RunnerProcess(Process):
    def __init__(self, name):
        super().__init__(name)
        self.runner = None


class Runners:
    def __init__(self, scheduler, workload, random):
        self._scheduler, self._workload, self._random = scheduler, workload, random
        self._settings = Settings(random.choice([2, 4, 16]), LEASE, drain=10 * SECOND, **_KEEP_ALL)
        self._shortest_sleep = random.choice([2, 4, 4]) * SECOND
        self._started = 0
        self._failures = []
        self.processes = []
        """Those that are up, or are about to start."""
        for _ in range(random.choice([2, 2, 3])):
            self._start(after=0)

    @property
    def up(self):
        return [process for process in self.processes if process.runner]

    def failures(self):
        """No fault that is dealt here may end a runner."""
        return self._failures + [failure for each in self.up for failure in _failure_of(each)]

    def crash(self, process, *, restart_after):
        self._failures += _failure_of(process)
        self._scheduler.kill(process)
        self.processes.remove(process)
        self._start(restart_after)

    def restart(self, process, *, after):
        """Stop it as a signal would. Its successor has the newest release."""

        def stop():
            self._scheduler.sleep(after)
            process.runner.stop()
            self.crash(process, restart_after=self._random.randrange(5 * SECOND))

        if not process.is_stopping:
            process.is_stopping = True
            self._scheduler.spawn(process, "main", stop)

    def _start(self, after):
        process = RunnerProcess(f"runner{self._started}")
        self._started += 1
        self.processes.append(process)

        def start():
            self._scheduler.sleep(after)
            threads = SimulatedThreads(self._scheduler, process, self._shortest_sleep)
            app, game = self._workload.new_app(), self._workload.game
            if game:
                game.load(app)
            runner = app._context.new_runner(self._settings, threads)
            runner.start()
            process.runner = runner
            if game:
                game.loop(app)

        self._scheduler.spawn(process, "main", start)


def _failure_of(process):
    failure = process.runner and process.runner.failure
    return [f"{process.name} stopped: {failure}"] if failure else []
