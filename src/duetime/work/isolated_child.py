"""The main loop of a child that runs isolated work."""

import faulthandler
import os
import socket
import sys
from contextlib import ExitStack, suppress
from typing import Any

from duetime import forks
from duetime.errors import DuetimeError, StoreUnavailable, format_error
from duetime.model.work import WorkFailed, WorkName, WorkSkipped
from duetime.work.function import FunctionWork
from duetime.work.isolated_address import Address, function_at
from duetime.work.isolated_wire import Channel, ChildFire, Message, within_trace
from duetime.work.payloads import decode_payload


def serve(descriptor: int) -> None:
    """Import one function, then make attempts until the runner hangs up."""
    if sys.stderr:
        faulthandler.enable()
    runner = Channel(socket.socket(fileno=descriptor))
    with suppress(EOFError, ConnectionError), ExitStack() as stack:
        greeting = runner.receive()
        assert greeting is not None
        sys.argv = greeting["argv"]
        try:
            function = function_at(Address(*greeting["address"]))
        except BaseException as error:
            why = str(error) if isinstance(error, DuetimeError) else _traceback(error)
            runner.send({"is": "unreachable", "why": why})
            return
        work = FunctionWork(WorkName(*greeting["name"]), function)
        loop = stack.enter_context(_event_loop()) if work.is_async else None
        runner.send({"is": "ready"})
        while request := runner.receive():
            runner.send(_attempt(work, request, runner, loop))


def _event_loop() -> Any:
    """One for the child's whole life, so that clients made on it last between attempts."""
    import asyncio

    return asyncio.Runner()


def _attempt(work: FunctionWork, request: Message, runner: Channel, loop: Any) -> Message:
    pid, fire, failure = os.getpid(), None, None
    try:
        fire, inputs = ChildFire(request["fire"], runner), decode_payload(request["inputs"])
        if loop:
            loop.run(_awaited(work.run(fire, inputs), request["trace"]))
        else:
            with within_trace(request["trace"]):
                work.run(fire, inputs)
    except BaseException as error:
        failure = error
    if os.getpid() != pid:
        forks.exit_child(failure)
    block = fire.block if fire else None
    return _outcome((block and block.trouble) or failure) | {
        "has_committed": bool(block and block.has_committed)
    }


def _outcome(error: BaseException | None) -> Message:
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


async def _awaited(result: Any, trace: dict[str, str]) -> None:
    # The loop runs coroutines in a context of its own, so the trace must be entered inside one.
    with within_trace(trace):
        await result


def _traceback(error: BaseException) -> str:
    """From the user's own first frame."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
        ("duetime.", "asyncio.", "importlib")
    ):
        frames = frames.tb_next
    return format_error(error, frames).rstrip()
