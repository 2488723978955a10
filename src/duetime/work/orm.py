"""How lower layers reach `duetime.django.connections`, once Django's ORM is loaded."""

import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

_T = TypeVar("_T")


class Orm(Protocol):
    """That module's functions."""

    def around_call(self, *, owns_thread: bool = True) -> AbstractContextManager[None]: ...

    def around_coroutine(self) -> AbstractAsyncContextManager[None]: ...

    def is_installed(self) -> bool: ...

    async def on_orms_thread(self, call: Callable[[], _T]) -> _T: ...

    def end_thread(self) -> None: ...

    def give_up_turn(self) -> bool: ...

    def resume_turn(self) -> None: ...

    def describe(self) -> dict[str, Any] | None: ...

    def importing_in_child(self, described: dict[str, Any]) -> AbstractContextManager[None]: ...

    def transactions_for(self, store: Any, alias: str) -> Any: ...


def loaded_orm() -> Orm | None:
    return load_orm() if "django.db" in sys.modules else None


def load_orm() -> Orm:
    # By name, since it is layers above, and the only one that may import Django.
    return cast(Orm, import_module("duetime.django.connections"))
