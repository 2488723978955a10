"""The two Tasks frameworks: Django's own, and the django-tasks package. Their classes differ."""

import inspect
import traceback
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from django.utils.module_loading import import_string

if TYPE_CHECKING:
    from django import tasks

Task: TypeAlias = "tasks.Task[..., Any]"
TaskResult: TypeAlias = "tasks.TaskResult[..., Any]"

_INVALID_TASK = {"django.tasks": "InvalidTask", "django_tasks": "InvalidTaskError"}


class Framework:
    def __init__(self, package: str) -> None:
        self.base = import_module(f"{package}.base")
        self.signals = import_module(f"{package}.signals")
        self.base_backend = import_string(f"{package}.backends.base.BaseTaskBackend")
        self.invalid_task = import_string(f"{package}.exceptions.{_INVALID_TASK[package]}")
        self.no_such_result = import_string(f"{package}.exceptions.TaskResultDoesNotExist")


_named = cache(Framework)


def installed() -> list[str]:
    return [package for package in _INVALID_TASK if find_spec(package)]


def calling_framework() -> Framework:
    """Both read the same TASKS and pass the same arguments, so only the stack tells them apart."""
    packages = installed()
    stack = traceback.walk_stack(inspect.currentframe())
    callers = (frame.f_globals.get("__name__") for frame, _ in stack)
    return _named(next((name for name in callers if name in packages), packages[0]))


def framework_of(task: object) -> Framework:
    """Raises TypeError for anything but a Task."""
    for kind in type(task).__mro__:
        package = kind.__module__.removesuffix(".base")
        if package in _INVALID_TASK and kind is _named(package).base.Task:
            return _named(package)
    raise TypeError(f"it is a {type(task).__name__}, and not a Task")
