"""Waiting for the host's thread and for the interpreter, but not for ever."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import RLock

from duetime.lua.runtime.world import RunOn
from duetime.model.work import WorkSkipped

_GLANCE = 0.1
"""Seconds between looks at whether to go on waiting."""


def take_turn(
    job: Callable[[], None],
    lock: RLock,
    run_on: RunOn | None,
    reason_to_give_up: Callable[[], str | None],
) -> None:
    """Run `job` holding `lock`, or raise WorkSkipped, after which it never runs."""

    def require_wanted() -> None:
        if reason := reason_to_give_up():
            raise WorkSkipped(reason)

    def run_locked() -> None:
        while not lock.acquire(timeout=_GLANCE):
            require_wanted()
        try:
            require_wanted()
            job()
        finally:
            lock.release()

    if run_on is None:
        return run_locked()
    outcome: Future[None] = Future()

    def run_for_host() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(run_locked())  # type: ignore[func-returns-value]
            except BaseException as error:
                outcome.set_exception(error)
                if not isinstance(error, Exception):
                    raise  # Ctrl-C is the host's to handle.

    run_on(run_for_host)
    while not wait([outcome], _GLANCE).done:
        if (reason := reason_to_give_up()) and outcome.cancel():
            raise WorkSkipped(reason)
    return outcome.result()
