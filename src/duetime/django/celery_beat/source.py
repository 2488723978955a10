"""Writing declarations as a schedules.py. Users' text only ever appears in literals and notes."""

import json
from collections.abc import Iterable

from duetime.django.celery_beat.declarations import Declaration

_HEAD = '''\
"""Converted from django-celery-beat. Each firing sends a task to the project's Celery workers.

Unlike in beat, a time of day that clocks skip fires as the gap ends. A crontab for every hour or
every minute fires in both passes of an hour that clocks repeat.
"""

from functools import cache
from importlib import import_module
from typing import Any

from celery import current_app
from django.utils.module_loading import autodiscover_modules
from kombu.utils import json

from duetime import Fire
from duetime.django import app


@cache
def import_tasks() -> None:
    """A task that Celery knows brings its own queue, priority and serializer."""
    autodiscover_modules("tasks")
    for module in current_app.loader.default_modules:
        import_module(module)


@app.use_case
def send_celery_task(fire: Fire, call: dict[str, Any], **inputs: Any) -> None:
    """Done once the broker has the message. To run the task here, use task.apply(throw=True)."""
    import_tasks()
    call = call | {"kwargs": call.get("kwargs", {}) | inputs}  # A recurrence's input is its kwargs.
    options = json.loads(json.dumps(call))  # Revives the dates and decimals that Celery tagged.
    row = fire.target or fire.schedule
    options["headers"] = options.get("headers", {}) | {"periodic_task_name": row}
    name, args, kwargs = options.pop("task"), options.pop("args", []), options.pop("kwargs")
    task = current_app.signature(name, args, kwargs, task_id=fire.id, **options)
    task.apply_async()
'''


def write_source(declarations: Iterable[Declaration], notes: Iterable[str]) -> str:
    """Each note must be one printable line."""
    comments = "".join(f"# {note}\n" for note in notes)
    return "\n".join([_HEAD, "", comments, *map(_schedule, declarations)])


def _schedule(declaration: Declaration) -> str:
    name, keys, call = declaration
    lines = [f"{key}={_literal(value)}" for key, value in {"name": name, **keys}.items()]
    # Inside a dict, text stands for itself. As an input of its own, it would be an expression.
    lines += ["use_case=send_celery_task", f"input={_literal({'call': call})}"]
    return "app.schedule(\n" + "".join(f"    {line},\n" for line in lines) + ")\n"


def _literal(value: object) -> str:
    """As `repr`, but with the double quotes that formatters prefer."""
    match value:
        case str() if value.isprintable():
            return json.dumps(value, ensure_ascii=False)
        case list():
            return f"[{', '.join(map(_literal, value))}]"
        case dict():
            return f"{{{', '.join(f'{_literal(key)}: {_literal(value[key])}' for key in value)}}}"
    return repr(value)
