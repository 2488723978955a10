"""What a runner does for Lua besides its firings: reloads, and TaskScheduler's tasks."""

from contextlib import suppress

from duetime.durations import DAY, MILLISECOND, SECOND
from duetime.engine.log import indented, log
from duetime.engine.runner import Runner
from duetime.engine.service import AGAIN, Service
from duetime.errors import DefinitionError, StoreUnavailable
from duetime.lua.host import RELOAD_REQUEST, LuaHost
from duetime.lua.runtime.folders import read_folders


def serve(host: LuaHost, runner: Runner) -> None:
    """Several apps that run as one each ask for this."""
    if host.program and not any(isinstance(each, Reloader) for each in runner.add_ons):
        host.current()
        runner.redeclare(host.context.model)
        runner.add(Reloader(host, runner), TaskStepper(host, runner))


class Reloader(Service):
    poll = 500 * MILLISECOND

    def __init__(self, host: LuaHost, runner: Runner) -> None:
        super().__init__()
        self._host, self._runner = host, runner
        self._has_looked = False

    def step(self) -> None:
        host = self._host
        with host.context.store.read() as tx:
            request = tx.metadata.get(RELOAD_REQUEST)
        if request and request not in host.known_reloads:
            # A request from before this runner began matters only if it loaded older files.
            if self._has_looked or read_folders(host.folders) != host.current().snapshot:
                self._reload()
            host.known_reloads.add(request)
        if not self._has_looked:
            self._warn_of_missing_modules()
            self._has_looked = True

    def close(self) -> None:
        if self._runner.ran_once:  # Such a runner steps no add-on.
            with suppress(StoreUnavailable):
                self._warn_of_missing_modules()

    def _warn_of_missing_modules(self) -> None:
        for problem in self._host.missing_modules(self._host.current()):
            log.warning("%s", str(problem).replace("\n ", "."))

    def _reload(self) -> None:
        try:
            self._host.reload()
        except DefinitionError as error:
            log.error("Lua was not reloaded, and the old modules stay:%s", indented(str(error)))


class TaskStepper(Service):
    poll = 500 * MILLISECOND

    def __init__(self, host: LuaHost, runner: Runner) -> None:
        super().__init__()
        self._host, self._stopping = host, runner.should_stop
        host.on_new_tasks = self.wake

    def step(self) -> int | None:
        if self._has_due() and not self._host.turns.take(self._has_due):
            return None
        wait = self._host.current().tasks.seconds_to_next()
        if wait is None or self._stopping.is_set():
            return None
        return AGAIN if wait <= 0 else max(1, round(min(wait * SECOND, DAY)))

    def _has_due(self) -> bool:
        program = self._host.current()
        wait = program.tasks.seconds_to_next()
        is_due = not program.is_in_use or (wait is not None and wait <= 0)
        return is_due and not self._stopping.is_set()
