"""One call of a task, as its timer's input holds it."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, cast

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from duetime.django.tasks.frameworks import Task, framework_of


@dataclass(frozen=True)
class Call:
    task: str
    """Its dotted path."""
    args: list[Any]
    kwargs: dict[str, Any]
    backend: str
    queue: str
    enqueued_at: datetime
    run_after: datetime | None

    def applied_to(self, task: Task) -> Task:
        """The task as `using` had left it when it was enqueued."""
        task = replace(task)
        run_after = self.run_after and for_django(self.run_after)
        used = {"backend": self.backend, "queue_name": self.queue, "run_after": run_after}
        # Not through `using`, which would refuse a queue that has since left the settings.
        for name, value in used.items():
            object.__setattr__(task, name, value)
        return task


def declared_task(path: str) -> Task:
    """Whatever else a stored path leads to is never called."""
    try:
        found = import_string(path)
        framework_of(found)
    except Exception as error:
        raise ImportError(
            f"the task {path} cannot be imported: {error}."
            " Keep a function with @task under that name, at the top of its module."
        ) from error
    return cast(Task, found)


def as_json(value: object, task: Task) -> Any:
    """What JSON gives back for a value that the framework accepts: keys become text, for one."""
    return json.loads(json.dumps(framework_of(task).base.normalize_json(value), allow_nan=False))


def for_django(time: datetime) -> datetime:
    """Without USE_TZ, Django's times have no zone, and are read in TIME_ZONE."""
    return time if settings.USE_TZ else timezone.make_naive(time, timezone.get_default_timezone())


def from_django(time: datetime) -> datetime:
    return time if timezone.is_aware(time) else time.replace(tzinfo=timezone.get_default_timezone())
