"""What every operation starts from: one process's declarations, and its database."""

import getpass
import inspect
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from duetime import forks
from duetime.clock import Clock
from duetime.engine.settings import Settings
from duetime.errors import DefinitionError, UsageError
from duetime.model.declared import Model
from duetime.operations.configuration import (
    configured_database,
    configured_pool_size,
    configured_to_migrate,
)
from duetime.store import Location, store_at

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duetime.engine.environment import Environment
    from duetime.engine.runner import Runner
    from duetime.engine.threads import Threads
    from duetime.operations.records import Firing
    from duetime.store.reports.history import FiringRow
    from duetime.store.store import Store


class AppContext:
    def __init__(self, build_model: Callable[[], Model], settings: Settings) -> None:
        self._settings = settings
        self.location: Location | None = None
        self.migrate: bool | None = None
        self.pool_size: int | None = None
        """These three are looked for in the configuration, unless they are set before first use."""
        self.random: Random = SystemRandom()
        """The source of timers' and runners' ids."""
        self.dead_letter_hooks: list[Callable[[Firing], object]] = []
        self.runner_hooks: list[Callable[[Runner], None]] = []
        """Each may add observers and services to a runner that is about to start."""
        self.runner: Runner | None = None
        """The one in this process."""
        self._build_model = build_model
        self._store: Store | None = None
        self._lock = threading.Lock()
        self._absorbed_by: AppContext | None = None
        forks.reset_in_child(self._reset_in_child)

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def model(self) -> Model:
        """Raises DefinitionError if any declaration is invalid."""
        return self._build_model()

    def require_no_runner(self) -> None:
        if self.runner:
            raise UsageError("this app already has a runner, or a simulation. Stop that first.")

    @property
    def usable_model(self) -> Model:
        """A late declaration that is invalid must not break the work that is running."""
        try:
            return self.model
        except DefinitionError:
            if not (runner := self.runner):
                raise
            return runner.context.model

    @property
    def store(self) -> "Store":
        if self._absorbed_by:
            return self._absorbed_by.store
        if self._store is None:
            with self._lock:
                self._store = self._store or self._configured_store()
        return self._store

    @property
    def root(self) -> "AppContext":
        """The context that runs this one's declarations: itself, unless another has absorbed it."""
        return self._absorbed_by.root if self._absorbed_by else self

    def absorb(self, other: "AppContext") -> None:
        """Several apps that run as one share one database."""
        if other is not self.root and other._absorbed_by is None:
            other._absorbed_by = self
            self.location = self.location or other.location
            self.pool_size = self.pool_size or other.pool_size
            self.dead_letter_hooks += other.dead_letter_hooks
            self.runner_hooks += other.runner_hooks

    def swap_store(self, store: "Store | None") -> "Store | None":
        """Returns the one that it replaces. None means the configured one."""
        previous, self._store = self._store, store
        return previous

    def simulated_store(self, location: Location | None, spare: Location, clock: Clock) -> "Store":
        return store_at(location or spare, clock=clock)

    def new_runner(
        self, settings: Settings, threads: "Threads", loop: "AbstractEventLoop | None" = None
    ) -> "Runner":
        from duetime.engine.context import RunnerContext
        from duetime.engine.environment import Environment
        from duetime.engine.runner import Runner

        environment = Environment(loop)
        context = RunnerContext(
            self.store, self.model, settings, threads, self.random, environment=environment
        )
        runner = Runner(context, partial(self.announce, environment))
        for hook in self.runner_hooks:
            hook(runner)
        return runner

    @contextmanager
    def environment(self) -> Iterator["Environment"]:
        """For work that runs in place: that of this process's runner, or else one of its own."""
        from duetime.engine.environment import CURRENT_ENVIRONMENT, Environment

        runner = self.root.runner
        environment = CURRENT_ENVIRONMENT.get() or (runner.context.environment if runner else None)
        if not (is_shared := environment and environment.join()):
            environment = Environment()
        assert environment is not None
        token = CURRENT_ENVIRONMENT.set(environment)
        try:
            if not is_shared:
                environment.enter(self.model.hooks.lifespans)
            yield environment
        finally:
            CURRENT_ENVIRONMENT.reset(token)
            environment.leave()

    def nudge(self) -> None:
        """Tell this process's runner of a change, which it would otherwise find by polling."""
        if runner := self.runner:
            runner.look_again()

    def announce(self, environment: "Environment", row: "FiringRow") -> None:
        """Call the dead letter hooks. One that fails is logged, and harms nothing."""
        from duetime.engine import orm_care
        from duetime.engine.log import log
        from duetime.operations.records import Firing

        for hook in self.dead_letter_hooks:
            try:
                with orm_care.around_call():
                    if inspect.isawaitable(result := hook(Firing.of(row))):
                        environment.loop.finish(orm_care.around_awaiting(result))
            except BaseException:
                log.exception("on_dead_letter failed for %s", row.id, extra={"firing": row.id})

    def _configured_store(self) -> "Store":
        location = self.location
        if location is None:
            given, base = configured_database()
            location = Location(given, base=base)
        migrate = configured_to_migrate() if self.migrate is None else self.migrate
        return store_at(
            location, migrate=migrate, pool_size=self.pool_size or configured_pool_size()
        )

    def _reset_in_child(self) -> None:
        """A fork copies no threads, so the child has no runner."""
        self.runner, self._lock = None, threading.Lock()


def local_actor() -> str:
    """Who is acting, for the ledger."""
    user = "someone"
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"
