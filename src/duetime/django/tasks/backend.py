"""What the framework asks of a backend."""

from collections.abc import Mapping, Sequence
from inspect import iscoroutinefunction
from typing import Any, NoReturn, cast

from asgiref.sync import sync_to_async
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.utils.module_loading import import_string

from duetime.django.project import app
from duetime.django.tasks import queues
from duetime.django.tasks.calls import Call, as_json, declared_task, from_django
from duetime.django.tasks.frameworks import Task, TaskResult, calling_framework, framework_of
from duetime.django.tasks.results import Record, now, read_record

_LONGEST_NAME = 200


class Backend:
    """It serves two frameworks, so it is registered with their base classes, and inherits none."""

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = False  # A queue runs in the order in which its tasks fall due.

    def __init__(self, alias: str, params: Mapping[str, Any]) -> None:
        self._framework = calling_framework()
        self._framework.base_backend.register(type(self))
        self.task_class = self._framework.base.Task
        self.alias = alias
        self.options = params.get("OPTIONS", {})
        self.queues = queues.declare(alias, params)  # A test may have overridden TASKS.

    def validate_task(self, task: Task) -> None:
        framework_of(task).base_backend.validate_task(self, task)

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TaskResult:
        self.validate_task(task)
        framework = framework_of(task)
        try:
            declared_task(task.module_path)
        except ImportError as error:
            raise framework.invalid_task(str(error)) from None
        call = Call(
            task=task.module_path,
            args=as_json(args, task),
            kwargs=as_json(kwargs, task),
            backend=self.alias,
            queue=task.queue_name,
            enqueued_at=now(),
            run_after=task.run_after and from_django(task.run_after),
        )
        id = self._set_timer(call, is_async=iscoroutinefunction(task.func))
        result = Record(id, call).as_result(task)
        framework.signals.task_enqueued.send(type(self), task_result=result)
        return result

    async def aenqueue(
        self, task: Task, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> TaskResult:
        return await sync_to_async(self.enqueue)(task, args, kwargs)

    def get_result(self, result_id: str) -> TaskResult:
        record = read_record(result_id)
        if record is None or record.call.backend != self.alias:
            raise self._framework.no_such_result(
                f'TASKS["{self.alias}"] has no result {result_id!r:.200}.'
                " A result exists from when its transaction commits until its history is pruned."
            )
        try:
            task = declared_task(record.call.task)
        except ImportError as error:
            task = self._stand_in(record.call.task, error)
        return record.as_result(record.call.applied_to(task))

    async def aget_result(self, result_id: str) -> TaskResult:
        return await sync_to_async(self.get_result)(result_id)

    def check(self, **_: object) -> list[checks.CheckMessage]:
        """The installed app's own check reports the rest."""
        if apps.is_installed("duetime.django"):
            return []
        message = f'TASKS["{self.alias}"] has no tables and no worker without duetime\'s app.'
        return [checks.Error(message, 'Add "duetime.django" to INSTALLED_APPS.', id="duetime.E001")]

    def _set_timer(self, call: Call, *, is_async: bool) -> str:
        queue = call.queue if self.queues else None
        use_case = queues.use_case_for(self.alias, queue, is_async=is_async)
        name = call.task[-_LONGEST_NAME:]
        if call.run_after and call.run_after > call.enqueued_at:
            return app.schedule_at(call.run_after, use_case, input=vars(call), name=name).id
        return app.schedule_after(0, use_case, input=vars(call), name=name).id

    def _stand_in(self, path: str, error: ImportError) -> Task:
        """A result outlives its task's code, and cannot be made without a Task."""

        def missing(*_: object, **__: object) -> NoReturn:
            raise error

        missing.__module__, _, missing.__name__ = path.rpartition(".")
        missing.__qualname__ = missing.__name__
        queue = min(self.queues, default="default")
        return cast(Task, self.task_class(func=missing, backend=self.alias, queue_name=queue))


def declare_queues() -> None:
    """A runner must know its queues before anything has imported a task."""
    for alias, params in getattr(settings, "TASKS", {}).items():
        try:
            is_ours = issubclass(import_string(params["BACKEND"]), Backend)
        except (ImportError, KeyError, TypeError):
            continue  # The framework reports it.
        if is_ours:
            queues.declare(alias, params)
