"""The same tasks, declared under each framework that is installed."""

import asyncio
import os
import signal
import threading
from importlib import import_module
from importlib.util import find_spec
from types import FunctionType, SimpleNamespace

from duetime import Fail, Skip, Snooze
from errands.models import Note

FRAMEWORKS = [name for name in ("django_tasks", "django.tasks") if find_spec(name)]
sim = None


class Declined(Exception):
    pass


def echo(*args, **kwargs):
    return [args, kwargs]


def write(text):
    Note.objects.create(text=text)
    return threading.current_thread().name


async def write_async(context, text):
    await Note.objects.acreate(text=text)
    return [context.task_result.id, id(asyncio.get_running_loop())]


def flaky(context, failures):
    if context.attempt <= failures:
        raise Declined(f"no {context.attempt}\nValueError: a decoy")
    return [context.attempt, len(context.task_result.errors)]


async def misbehave(how):
    match how:
        case "group":
            raise ExceptionGroup("both", [KeyError(), Declined()])
        case "long":
            raise Declined("x" * 50_000) from KeyError("y" * 50_000)
        case "verdict":
            raise Fail("no")
        case "skip":
            raise Skip("paid")
        case "snooze":
            raise Snooze("1d")
        case "hang":
            await sim.sleep("1d")
    return {"set": {1}, "nan": float("nan"), "large": "x" * 300_000}[how]


def crash(context):
    if context.attempt == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return context.attempt


def _declare(framework):
    tasks = {}
    for function in (echo, write, write_async, flaky, misbehave, crash):
        name = f"{function.__name__}_{framework.replace('.', '_dot_')}"
        twin = FunctionType(function.__code__, globals(), name)
        twin.__qualname__ = name
        takes_context = "context" in function.__code__.co_varnames
        declared = import_module(framework).task(takes_context=takes_context)(twin)
        tasks[function.__name__] = globals()[name] = declared
    return SimpleNamespace(**tasks)


OF = {framework: _declare(framework) for framework in FRAMEWORKS}
