"""Reading TASKS, and declaring the use cases that run each queue."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from duetime.django.project import app
from duetime.django.tasks import frameworks
from duetime.django.tasks.running import run_async_task, run_task
from duetime.errors import DefinitionError, Problem, did_you_mean
from duetime.model import keys
from duetime.model.policies import read_duration

_DEFAULT = "default"
_OPTIONS: dict[str, Callable[[str, Any], object]] = {
    "RETRY": lambda _, value: keys.read_retry(value, {}),
    "TIMEOUT": keys.read_length,
    "KEEP_COMPLETED": read_duration,
    "KEEP_FINISHED": read_duration,
    "KEEP_LOGS": keys.read_flag,
}

_declared: set[str | Problem] = set()
_lock = threading.Lock()


def declare(alias: str, params: Mapping[str, Any]) -> set[str]:
    """Returns the queues, of which none means any. Each thread's backend calls this again.

    A mistake is kept as any declaration's is, so `check` reports it and no runner starts.
    """
    with _lock:
        try:
            _require_a_framework()
            queues, options = _queues(params), _options(params)
        except DefinitionError as error:
            for message, fix, *_ in error.problems:
                if _is_new(problem := Problem(f'TASKS["{alias}"]: {message}', fix)):
                    app._registry.add_problem(problem)
            return set()
        for queue in sorted(queues) or [_DEFAULT]:
            for work in (run_task, run_async_task):
                if _is_new(name := use_case_for(alias, queue, is_async=work is run_async_task)):
                    app.use_case(work, name=name, keep_result=True, **options)
        return queues


def use_case_for(alias: str, queue: str | None, *, is_async: bool) -> str:
    """Coroutines have their own, so that they hold no thread. None stands for any queue."""
    kind = "async_tasks" if is_async else "tasks"
    backend = "" if alias == _DEFAULT else f".{alias}"
    return f"{kind}{backend}:{queue or _DEFAULT}"


def _is_new(declaration: str | Problem) -> bool:
    is_new = declaration not in _declared
    _declared.add(declaration)
    return is_new


def _require_a_framework() -> None:
    if not frameworks.installed():
        fix = "Upgrade to Django 6, or run: pip install django-tasks"
        raise DefinitionError("this Django has no Tasks framework", fix)


def _queues(params: Mapping[str, Any]) -> set[str]:
    given = params.get("QUEUES", [_DEFAULT])
    is_list = isinstance(given, list | tuple | set | frozenset)
    if not is_list or any(keys.name_problem("queue", name, None) for name in given):
        fix = 'Give a list of names, such as ["default", "mail"], or [] to allow any.'
        raise DefinitionError(f"QUEUES cannot be {given!r}", fix)
    return set(given)


def _options(params: Mapping[str, Any]) -> dict[str, Any]:
    given = params.get("OPTIONS", {})
    if not isinstance(given, Mapping):
        fix = 'Give a dict, such as {"TIMEOUT": "5m"}.'
        raise DefinitionError(f"OPTIONS cannot be {given!r}", fix)
    for key, value in given.items():
        if key not in _OPTIONS:
            fix = did_you_mean(str(key), _OPTIONS) or f"The keys are {', '.join(_OPTIONS)}."
            raise DefinitionError(f"OPTIONS has no key {key!r}", fix)
        if value is not None:
            _OPTIONS[key](key, value)
    return {key.lower(): value for key, value in given.items()}
