"""`App`: declarations, a database, and the calls that act on them.

Most imports wait until a call needs them, so that reading declarations loads no engine.
"""

import os
from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, Unpack

from duetime.app.operating import Operating
from duetime.durations import Duration, parse_duration
from duetime.engine.settings import Settings
from duetime.model.fire import Fire
from duetime.model.identity import Origin
from duetime.model.policies import read_duration
from duetime.operations.actions.tenants import Tenants
from duetime.operations.configuration import checked_pool_size
from duetime.operations.context import AppContext
from duetime.sources.external import ExternalDeclarations
from duetime.sources.modules import refuse_runner_while_importing
from duetime.status import Status
from duetime.store import Location
from duetime.times import Time, parse_time

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duetime.app.aio import AsyncApp
    from duetime.app.batch import TimerBatch
    from duetime.app.hosting import Hosted, RunnerOptions
    from duetime.lua.facade import Lua
    from duetime.operations.actions.recurrences import Recurrences
    from duetime.operations.actions.timers import DurableHandle, DurableTimers, TimerKeys, UseCase
    from duetime.operations.records import Firing

_HookT = TypeVar("_HookT", bound=Callable[["Firing"], object])


class App(ExternalDeclarations, Operating):
    _context_class = AppContext

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        *,
        migrate: bool | None = None,
        keep_completed: Duration = "7d",
        keep_finished: Duration = "30d",
        pool_size: int | None = None,
    ) -> None:
        """`db` is a SQLite path or a postgresql:// URL. Nothing is opened yet."""
        super().__init__()
        settings = Settings(
            keep_completed=read_duration("keep_completed", keep_completed),
            keep_finished=read_duration("keep_finished", keep_finished),
        )
        self._context = self._context_class(self._registry.build, settings)
        self._context.location = None if db is None else Location(db)
        self._context.migrate = migrate
        if pool_size is not None:
            self._context.pool_size = checked_pool_size(pool_size, "pool_size")
        self._hosted: Hosted | None = None
        self._absorbed_by: App | None = None
        self.tenants = Tenants(self._context, self._registry.set_tenant_source)

    def on_dead_letter(self, hook: _HookT) -> _HookT:
        """Have `hook` called with each firing that this process makes a dead letter."""
        self._context.dead_letter_hooks.append(hook)
        return hook

    @cached_property
    def aio(self) -> "AsyncApp":
        """The calls that touch the database, as coroutines."""
        from duetime.app.aio import AsyncApp

        return AsyncApp(self)

    @cached_property
    def recurrences(self) -> "Recurrences":
        """Cadences that are made at run time, for schedules with `scope="per_recurrence"`."""
        from duetime.operations.actions.recurrences import Recurrences

        return Recurrences(self._context)

    @cached_property
    def lua(self) -> "Lua":
        """Lua modules, and the objects that they are attached to."""
        from duetime.lua.facade import Lua

        return Lua(self._context, self._registry)

    # Running

    def run(
        self,
        *,
        once: bool = False,
        duration: Duration | None = None,
        **options: Unpack["RunnerOptions"],
    ) -> None:
        """Run in the foreground: until a signal, for a `duration`, or `once` over what is due.

        SIGHUP calls `reload`.
        """
        from duetime.app.foreground import Foreground
        from duetime.app.logs import log_to_stderr_by_default

        refuse_runner_while_importing()
        log_to_stderr_by_default()
        limit = None if duration is None else parse_duration(duration)
        Foreground(self._host(options), self.reload, once=once).run(limit)

    def start(self, **options: Unpack["RunnerOptions"]) -> None:
        """Run on background threads, until `stop`."""
        self._host(options).start()

    def stop(self) -> None:
        """Stop claiming, and wait for running work. Raises if the runner had failed."""
        if self._hosted:
            self._hosted.require_stoppable_here()
        hosted, self._hosted = self._hosted, None
        if hosted and hosted.has_started:
            hosted.stop()

    def running(self, **options: Unpack["RunnerOptions"]) -> "_Running":
        """`start` and `stop` as a block. Under `async with`, coroutines run on the host's loop."""
        return _Running(self, options)

    def reload(self) -> None:
        """Read schedule files, crontabs and Lua again, in this process. Running work goes on.

        Raises DefinitionError if anything is wrong, and then all the old definitions stay.
        """
        from duetime.app.reloading import reload

        if self._absorbed_by:
            self._absorbed_by.reload()
        else:
            reload(self)

    # Durable timers

    def schedule_at(
        self,
        when: Time,
        use_case: "UseCase",
        *,
        connection: object = None,
        follows: Fire | None = None,
        **keys: Unpack["TimerKeys"],
    ) -> "DurableHandle":
        """Run a use case once, at a time. With `connection`, inside the caller's transaction."""
        timer = self._timers.draft(Origin.TIMER_AT, parse_time(when), use_case, **keys)
        return self._timers.add(timer, connection, follows)

    def schedule_after(
        self,
        delay: Duration,
        use_case: "UseCase",
        *,
        connection: object = None,
        follows: Fire | None = None,
        **keys: Unpack["TimerKeys"],
    ) -> "DurableHandle":
        """Run a use case once, after a delay. A timer sets its next with `follows=fire`."""
        timer = self._timers.draft(Origin.TIMER_AFTER, parse_duration(delay), use_case, **keys)
        return self._timers.add(timer, connection, follows)

    def batch(self, *, connection: object = None) -> "TimerBatch":
        """A block whose timers are written in bulk, all or nothing."""
        from duetime.app.batch import TimerBatch

        return TimerBatch(self._timers, connection)

    def status(self, handle_or_id: "DurableHandle | str") -> Status:
        """A timer's status. Raises UsageError for what cannot be a timer's id."""
        return self._timers.status(handle_or_id)

    def reschedule(
        self,
        handle_or_id: "DurableHandle | str",
        when: Time | timedelta,
        *,
        connection: object = None,
    ) -> bool:
        """Move a timer to a time, or to a timedelta or "10m" from now. True if it was pending."""
        return self._timers.reschedule(handle_or_id, when, connection)

    def cancel(self, handle_or_id: "DurableHandle | str", *, connection: object = None) -> bool:
        """True only if the timer was pending, in which case no further attempt starts."""
        return self._timers.cancel(handle_or_id, connection)

    def cancel_target(self, target: object, *, connection: object = None) -> int:
        """Cancel a target's pending timers. Returns how many."""
        return self._timers.cancel_target(target, connection)

    def cancel_at(self, when: Time, target: object = None, *, connection: object = None) -> int:
        """Cancel the pending timers that `schedule_at` set for exactly that time."""
        return self._timers.cancel_at(when, target, connection)

    def pending_count(self, target: object = None) -> int:
        """How many timers are pending, in all or for one target."""
        return self._timers.pending_count(target)

    @cached_property
    def _timers(self) -> "DurableTimers":
        from duetime.operations.actions.timers import DurableTimers

        return DurableTimers(self._context)

    def _host(self, options: "RunnerOptions", loop: "AbstractEventLoop | None" = None) -> "Hosted":
        from duetime.app.hosting import Hosted
        from duetime.app.stray_declarations import warn_of_stray_declarations

        refuse_runner_while_importing()
        self._hosted = Hosted(self._context, options, loop)
        # Lua's tasks need a runner, and no declaration.
        warn_of_stray_declarations(self, may_be_idle="lua" in vars(self))
        return self._hosted

    def _load_lua(self, folder: Path) -> None:
        self.lua._load(folder)

    def _absorb(self, other: Self) -> None:
        super()._absorb(other)
        if other._context.root is other._context is not self._context.root:
            other._absorbed_by = self
        self._context.absorb(other._context)
        if "lua" in vars(other):
            self.lua._absorb(other.lua)


class _Running:
    def __init__(self, app: App, options: "RunnerOptions") -> None:
        self._app, self._options = app, options

    def __enter__(self) -> App:
        self._app.start(**self._options)
        return self._app

    def __exit__(self, *_: object) -> None:
        self._app.stop()

    async def __aenter__(self) -> App:
        import asyncio

        loop = asyncio.get_running_loop()
        await asyncio.to_thread(lambda: self._app._host(self._options, loop).start())
        return self._app

    async def __aexit__(self, *_: object) -> None:
        await self._app.aio.stop()
