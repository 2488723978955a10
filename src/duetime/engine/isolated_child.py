"""The main loop of a child that runs isolated work."""

import faulthandler
import logging
import os
import socket
import sys
from collections.abc import Awaitable
from contextlib import nullcontext, suppress
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from duetime import forks
from duetime.engine import orm_care
from duetime.engine.child_fire import ChildFire
from duetime.engine.environment import Environment
from duetime.engine.event_loop import caught
from duetime.engine.running.calling import KEEP_LOGS, Caller
from duetime.errors import DuetimeError, StoreUnavailable, format_error
from duetime.model.hooks import Hook, Hooks
from duetime.model.verdicts import Fail, Skip, Snooze, verdict_in
from duetime.model.work import WorkFailed, WorkName, WorkSkipped
from duetime.work.function import FunctionWork
from duetime.work.isolated_address import Address, function_at
from duetime.work.isolated_wire import Channel, Message, within_trace
from duetime.work.orm import load_orm
from duetime.work.payloads import decode_payload

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def serve(descriptor: int) -> None:
    """Import one function and the hooks, then make attempts until the runner hangs up."""
    if sys.stderr:
        faulthandler.enable()
    runner = Channel(socket.socket(fileno=descriptor))
    with suppress(EOFError, ConnectionError):
        greeting = runner.receive()
        assert greeting is not None
        sys.argv = greeting["argv"]
        try:
            orm = greeting["orm"]
            with load_orm().importing_in_child(orm) if orm else nullcontext():
                function = function_at(Address(*greeting["address"]))
                hooks = Hooks(*(tuple(map(_hook_at, each)) for each in greeting["hooks"]))
            work = FunctionWork(WorkName(*greeting["name"]), function)
        except BaseException as error:
            why = str(error) if isinstance(error, DuetimeError) else _traceback(error)
            return runner.send({"is": "unreachable", "why": why})
        child = _Child(runner, work, hooks)
        # Either way the work has the main thread, as signal handlers need.
        if work.is_async:
            child.serve_beside_a_loop()
        else:
            child.serve(None)
    return None


def _hook_at(described: list[object]) -> Hook:
    address, is_async, takes_fire = msgspec.convert(described, tuple[Address, bool, bool])
    return Hook(function_at(address), is_async, takes_fire)


class _Child:
    def __init__(self, runner: Channel, work: FunctionWork, hooks: Hooks) -> None:
        self._runner, self._work, self._hooks = runner, work, hooks

    def serve_beside_a_loop(self) -> None:
        import asyncio

        async def main() -> None:
            await asyncio.to_thread(self.serve, asyncio.get_running_loop())

        asyncio.run(main())

    def serve(self, loop: "AbstractEventLoop | None") -> None:
        """The lifespans wait for the first attempt, since a child may be only for a check."""
        self._runner.send({"is": "ready"})
        request, environment = self._runner.receive(), Environment(loop)
        try:
            environment.enter(self._hooks.lifespans)
        except BaseException as error:
            return self._runner.send({"is": "no lifespan", "why": _traceback(error)})
        try:
            while request:
                self._runner.send(Context().run(self._attempt, request, environment))
                request = self._runner.receive()
        finally:
            environment.leave()
            orm_care.end_thread()
        return None

    def _attempt(self, request: Message, environment: Environment) -> Message:
        pid, failure = os.getpid(), None
        fire = ChildFire(request, self._runner, environment.state)
        keeps_logs = bool(fire.kept and fire.kept.wants_logs)
        if keeps_logs and not logging.root.handlers:
            logging.root.setLevel(request["level"])
        hooks = orm_care.hooks_for(self._work) + [KEEP_LOGS] * keeps_logs
        hooks += self._hooks.around_attempt
        caller = Caller(self._work, hooks, environment.loop)
        inputs = partial(decode_payload, request["inputs"])
        try:
            with within_trace(request["trace"]):
                if self._work.is_async:
                    environment.loop.finish(_unless_forked(caller.call_async(fire, inputs)))
                else:
                    caller.call(fire, inputs)
        except BaseException as error:
            failure = error
        if os.getpid() != pid:
            forks.exit_child(failure)
        return _outcome((fire.block and fire.block.trouble) or failure) | {
            "has_committed": bool(fire.block and fire.block.has_committed),
            "has_written_completion": fire.has_written_completion,
            "kept": msgspec.to_builtins(fire.kept),
        }


async def _unless_forked(call: Awaitable[None]) -> None:
    """A process that the work forked has no thread to report to."""
    pid, (_, error) = os.getpid(), await caught(call)
    if os.getpid() != pid:
        forks.exit_child(error)
    if error:
        raise error


def _outcome(error: BaseException | None) -> Message:
    if verdict := verdict_in(error):
        kind = next(kind.__name__ for kind in (Snooze, Skip, Fail) if isinstance(verdict, kind))
        delay = verdict.delay if isinstance(verdict, Snooze) else None
        return {"is": kind, "why": verdict.reason, "delay": delay, "traceback": _traceback(verdict)}
    match error:
        case None:
            return {"is": "done"}
        case StoreUnavailable():
            return {"is": "unavailable", "why": str(error)}
        case WorkSkipped():
            return {"is": "skipped", "why": str(error)}
        case WorkFailed():
            retry = {"retryable": error.retryable, "retry_after": error.retry_after}
            return {"is": "failed", "why": str(error), "retry": retry}
    return {"is": "failed", "why": _traceback(error), "retry": {}}


def _traceback(error: BaseException) -> str:
    """From the user's own first frame."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
        ("duetime.", "asyncio.", "importlib", "contextlib")
    ):
        frames = frames.tb_next
    return format_error(error, frames).rstrip()
