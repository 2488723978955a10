"""Looking after an ORM's connections around users' code. It costs nothing where there is none."""

import threading
from collections.abc import Awaitable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from duetime.model.hooks import Hook
from duetime.model.work import Work
from duetime.work.orm import loaded_orm

_T = TypeVar("_T")


def hooks_for(work: Work) -> list[Hook]:
    """A host's own thread has connections that are the host's to look after."""
    if not (orm := loaded_orm()) or (work.host and not _owns_thread()):
        return []
    for_coroutine = Hook(orm.around_coroutine, is_async=True)
    return [for_coroutine] if work.is_async else [Hook(orm.around_call), for_coroutine]


def around_call() -> AbstractContextManager[None]:
    """For code that is not an attempt, such as the tenant source."""
    return orm.around_call(owns_thread=_owns_thread()) if (orm := loaded_orm()) else nullcontext()


async def around_awaiting(awaitable: Awaitable[_T]) -> _T:
    async with orm.around_coroutine() if (orm := loaded_orm()) else nullcontext():
        return await awaitable


def end_thread() -> None:
    if orm := loaded_orm():
        orm.end_thread()


def _owns_thread() -> bool:
    return threading.current_thread().name.startswith("duetime")
