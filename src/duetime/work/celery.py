"""A gateway operation that sends a Celery task. It is done once the broker accepts the message."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from duetime.errors import Problem, UsageError, needs_extra
from duetime.model.fire import LiveFire
from duetime.model.secrets import Env
from duetime.model.work import Work, WorkFailed, WorkName
from duetime.work.outside import hide, plain_values, resolve, unset_variables

# Sending cannot be interrupted, so every wait has a limit. Each transport takes the keys it knows.
_TRANSPORT_OPTIONS = {
    "confirm_publish": True,
    "max_retries": 1,
    "interval_start": 0,
    "socket_connect_timeout": 5,
    "socket_timeout": 10,
    "read_timeout": 10,
    "write_timeout": 10,
}


class CeleryWork(Work):
    """Sends a task by name, knowing nothing of the workers' code."""

    def __init__(self, name: str, task: str, broker: str | Env, queue: str | None = None) -> None:
        self.name = WorkName("gateway", name)
        self._task = task
        self._broker = broker
        self._options = {"queue": queue} if queue else {}
        self._lock = threading.Lock()
        self._app: Any = None

    def refusal(self) -> Problem | None:
        if unset := unset_variables(self.name, [self._broker], self.position):
            return unset
        broker = resolve(self._broker).strip()
        try:
            # Making the transport imports its driver, and connects to nothing.
            with _connection(self._own_app(), broker) as connection:
                connection.transport  # noqa: B018
        except UsageError as error:
            return Problem(str(error), position=self.position)
        except Exception as error:
            return Problem(
                f"{self.name} cannot use its broker: {hide(str(error), [broker])}",
                'Check the URL, and install its driver, as in pip install "celery[redis]".',
                self.position,
            )
        return None

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        broker = resolve(self._broker).strip()
        app, kwargs = self._own_app(), plain_values(inputs)
        from kombu.pools import producers

        try:
            # Not the app's own pool, whose broker $CELERY_BROKER_WRITE_URL would override.
            with producers[_connection(app, broker)].acquire(block=True) as producer:
                app.send_task(
                    self._task, kwargs=kwargs, task_id=fire.id, producer=producer, **self._options
                )
        except Exception as error:
            raise _not_sent(self._task, error, broker) from None
        fire.output = _sent(self._task, fire)

    def close(self) -> None:
        with self._lock:
            app, self._app = self._app, None
        if app is not None:
            app.close()

    def _own_app(self) -> Any:
        with self._lock:
            if self._app is None:
                with needs_extra("celery", str(self.name)):
                    from celery import Celery
                self._app = Celery("duetime", set_as_current=False, fixups=[])
                # No result is read. Unlike the setting, this outranks $CELERY_RESULT_BACKEND.
                self._app.backend_cls = "disabled"
            return self._app


class BeatWork(Work):
    """Sends an entry of a `beat_schedule` through its own app, whose routes and settings apply."""

    def __init__(
        self,
        name: str,
        app: Any,
        task: str,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        options: Mapping[str, object],
    ) -> None:
        self.name = WorkName("gateway", name)
        self._app = app
        self._task = task
        self._args = args
        self._kwargs = kwargs
        self._options = options

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        from celery.beat import BeatLazyFunc

        def now(value: Any) -> object:
            return value() if isinstance(value, BeatLazyFunc) else value

        args = [now(value) for value in self._args]
        kwargs = {name: now(value) for name, value in self._kwargs.items()}
        kwargs |= plain_values(inputs)
        try:
            with _connection(self._app) as connection:
                # Now, within our limits: sending turns first to the result backend, which has
                # longer ones and is often the same server.
                if not self._app.conf.task_always_eager:
                    connection.ensure_connection(max_retries=1, interval_start=0)
                options = {"task_id": fire.id, "connection": connection, **self._options}
                # A task that the app knows brings its own queue, priority and serializer.
                if task := self._app.tasks.get(self._task):
                    task.apply_async(args, kwargs, **options)
                else:
                    self._app.send_task(self._task, args, kwargs, **options)
        except Exception as error:
            raise _not_sent(self._task, error, str(self._app.conf.broker_write_url)) from None
        fire.output = _sent(self._task, fire)


def _connection(app: Any, broker: str | None = None) -> Any:
    """To `broker`, or else to the app's. Options that the app sets itself win over ours."""
    options = _TRANSPORT_OPTIONS | dict(app.conf.broker_transport_options or {})
    # Or a `broker_transport` in $CELERY_CONFIG_MODULE would override the URL's scheme.
    transport = broker.partition("://")[0] if broker and "://" in broker else None
    return app.connection_for_write(broker, transport=transport, transport_options=options)


def _sent(task: str, fire: LiveFire) -> str:
    return f"the broker accepted {task} as task {fire.id}"


def _not_sent(task: str, error: Exception, broker: str) -> WorkFailed:
    return WorkFailed(f"{task} was not sent: {type(error).__name__}: {hide(str(error), [broker])}")
