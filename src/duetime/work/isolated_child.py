"""The main loop of a child that runs isolated work."""

import faulthandler
import socket
import sys
import traceback
from contextlib import ExitStack, suppress
from typing import Any

from duetime.errors import DuetimeError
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
    try:
        fire, inputs = ChildFire(request["fire"], runner), decode_payload(request["inputs"])
        if loop:
            loop.run(_awaited(work.run(fire, inputs), request["trace"]))
        else:
            with within_trace(request["trace"]):
                work.run(fire, inputs)
    except WorkSkipped as skip:
        return {"is": "skipped", "why": str(skip)}
    except WorkFailed as failure:
        retry = {"retryable": failure.retryable, "retry_after": failure.retry_after}
        return {"is": "failed", "why": str(failure), "retry": retry}
    except BaseException as error:
        return {"is": "failed", "why": _traceback(error), "retry": {}}
    return {"is": "done"}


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
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
